"""ARFF, the format of Weka and MOA, with dense or sparse rows."""

import re
from collections.abc import Sequence
from typing import Any

from streambin.errors import StreambinError
from streambin.formats.file_codec import Decoder, Encoder, FileCodec
from streambin.formats.layout import Reading
from streambin.formats.lines import fault
from streambin.schema.kinds import NOMINAL, NUMBER
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Heading, Preview

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|[,%]|[^,%\s]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Literal(str):
    """A quoted '' or '?', which is text and not a missing value. A row's envelope names such cells."""


class Arff(FileCodec):
    name = "arff"
    extensions = (".arff",)

    def recognises(self, head: list[str]) -> bool:
        first = next((line for line in map(str.strip, head) if line and not line.startswith("%")), "")
        return first.lower().startswith("@relation")

    def rows_start(self, head: list[str], reading: Reading) -> int | None:
        start = _data_start(head)
        return start if 0 < start < len(head) else None

    def decoder(self, head: list[str], reading: Reading) -> Decoder:
        return _Decoder(head)

    def encoder(self, heading: Heading, *, escape: bool) -> Encoder:
        return _Encoder(heading)


class _Decoder(Decoder):
    def __init__(self, head: list[str]) -> None:
        self.types: dict[str, str] = {}
        """Each attribute's type, as it is written."""
        self.relation = "data"
        self.start = _data_start(head)
        if not self.start:
            raise StreambinError("the ARFF header has no @data line")
        for row, line in enumerate(head[: self.start - 1], 1):
            self._declare(line.strip(), row)
        self.header = list(self.types)
        kinds = {name: NUMBER if _is_numeric(kind) else NOMINAL for name, kind in self.types.items()}
        self.preview = Preview("arff", self.header, declared=kinds, native=(self.relation, self.types))
        # What a sparse row leaves out is 0, which for a nominal attribute is its first value.
        self._zeros = [_first_value(type_) for type_ in self.types.values()]

    def decode(self, lines: list[str], before: int, final: bool) -> tuple[list[Sequence[Message]], int]:
        messages = []
        for row, line in enumerate(lines, before + 1):
            text = line.strip()
            if text and text[0] != "%":
                try:
                    record = self._record(text)
                    literal = [name for name, cell in record.items() if type(cell) is _Literal]
                    record.update((name, str(record[name])) for name in literal)
                    messages.append(Message(record, row, True, line, None, literal))
                except ValueError as error:
                    messages.append(Message({}, row, True, line, str(error)))
        return ([messages] if messages else []), len(lines)

    def _declare(self, line: str, row: int) -> None:
        if line.lower().startswith("@relation"):
            self.relation = line[len("@relation") :].strip() or self.relation
        elif line and not line.startswith("%"):
            found = _ATTRIBUTE.fullmatch(line)
            if fault(line) or not found or found[2].lower().startswith("relational"):
                raise StreambinError(f"row {row}: cannot read the ARFF declaration {shown(line)}")
            name = str(_unquote(found[1]))
            if name in self.types:
                raise StreambinError(
                    f"row {row}: the header has a duplicate attribute {shown(name)}: rename one"
                )
            self.types[name] = found[2]

    def _record(self, text: str) -> dict[str, str]:
        if error := fault(text):
            raise ValueError(error)
        if text.endswith("}") and re.search(r",\s*\{[\d.]+\}$", text):
            raise ValueError("it has an instance weight, which streambin does not read")
        cells = self._sparse_cells(text) if text[0] == "{" else self._dense_cells(text)
        if len(cells) != len(self.header):
            raise ValueError(f"it has {len(cells)} fields where the header has {len(self.header)}")
        return dict(zip(self.header, cells, strict=True))

    def _sparse_cells(self, text: str) -> list[str]:
        cells = list(self._zeros)
        for index, *value in filter(None, _split(text[1:].rpartition("}")[0])):
            if not (value and index.isdecimal() and int(index) < len(cells)):
                raise ValueError(f"the sparse entry {shown(index)} is not an attribute's index and a value")
            cells[int(index)] = _cell(value)
        if "}" not in text:
            raise ValueError("the sparse row has no closing brace")
        return cells

    def _dense_cells(self, text: str) -> list[str]:
        width = len(self.header)
        if re.search(r"""['"%\s]""", text):
            parts = _split(text)
            cells = list(map(_cell, parts))
            groups = [words for words in parts if words]
            if len(cells) != width and width > 1 and len(groups) == 1 and len(groups[0]) == width:
                cells = groups[0]  # Spaces separate its values.
        else:
            cells = text.split(",")
        if len(cells) == width + 1 and _is_blank(cells[-1]):
            cells.pop()  # MOA ends its rows with a comma.
        if len(cells) > width:
            # To Weka a comma is white space, so doubled and leading ones separate nothing.
            filled = [cell for cell in cells if not _is_blank(cell)]
            if len(filled) == width:
                return filled
        return cells


class _Encoder(Encoder):
    def header(self) -> bytes:
        heading = self._heading
        if heading.preview is None or heading.preview.format != "arff":
            raise StreambinError("only an ARFF file can be written as ARFF: write .csv or .jsonl instead")
        relation, types = heading.preview.native
        ids = "{" + ",".join(map(str, heading.ids)) + "}"
        binned = {"id": ids, "ordinal": ids, "interval": "string"}.get(str(heading.output), "numeric")
        types = types | dict.fromkeys(heading.binned, binned)
        for name, kind in heading.types.items():
            if kind in (None, str):
                types[name] = "string" if kind else types.get(heading.predicted, "string")
        # What has no type by now is one-hot output, or a number that the run adds.
        types = {name: "{0,1}" if "=" in name else "numeric" for name in self.columns} | types
        attributes = [f"@attribute {_quote(name)} {types[name]}" for name in self.columns]
        return "\n".join([f"@relation {relation}", "", *attributes, "", "@data", ""]).encode()

    def encode(self, messages: list[Message]) -> bytes:
        return "".join(map(self._line, messages)).encode()

    def _line(self, message: Message) -> str:
        literal = message.envelope or ()
        cells = []
        for name, value in zip(self.columns, self._row(message), strict=True):
            is_text = name in literal and value in ("", "?")
            cells.append(f"'{value}'" if is_text else _quote(value))
        return ",".join(cells) + "\n"


def _data_start(head: list[str]) -> int:
    """Return the number of the @data line, or 0 when it has not come yet."""
    return next((row for row, line in enumerate(head, 1) if line.strip().lower().startswith("@data")), 0)


def _quote(value: Any) -> str:
    """Return a name or a value as ARFF writes it."""
    text = "?" if value is None or value == "" or value != value else str(value)
    if not re.search(r"""[\s,'"%{}\\]""", text):
        return text
    for letter, character in {"\\": "\\", "'": "'", **_ESCAPES}.items():
        text = text.replace(character, "\\" + letter)
    return f"'{text}'"


def _split(text: str) -> list[list[str]]:
    """Return the words between commas, up to a comment."""
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "%":
            break
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(_unquote(token))
    return parts


def _cell(words: list[str]) -> str:
    return words[0] if len(words) == 1 else " ".join(words)


def _is_blank(cell: str) -> bool:
    return not cell and type(cell) is not _Literal


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    if token[1:-1] in ("", "?"):
        return _Literal(token[1:-1])
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _is_numeric(type_: str) -> bool:
    return type_.lower().startswith(("numeric", "real", "integer"))


def _first_value(type_: str) -> str:
    if type_.startswith("{"):
        return _cell(next(filter(None, _split(type_[1:].rpartition("}")[0])), []))
    return "0" if _is_numeric(type_) else "?"
