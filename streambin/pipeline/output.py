"""The fields of an output: which hold bins, what they are called, and which the job adds."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.core import raw_values
from streambin.core.bin_labels import MISSING_ID
from streambin.errors import StreambinError, UnwritableError, option
from streambin.pipeline.pipeline import Guess
from streambin.pipeline.probabilities import likeliest
from streambin.pipeline.serving import Serving
from streambin.schema.kinds import is_real
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import PREDICTION, PROBABILITY, VERSION, Heading
from streambin.schema.reader import Reader
from streambin.schema.rows import Row


class OutputFields:
    """Turns a record into its output, and refuses one whose own fields would be overwritten by ours."""

    def __init__(
        self, reader: Reader, *, predicts: bool, versioned_by: str | None, serving: Serving | None
    ) -> None:
        self._reader, self._columns, self._view = reader, reader.columns, reader.roles.view
        self._predicts, self._serving = predicts, serving
        self.is_onehot = self._view.settings.output == "onehot"
        self.keeps_values = self._view.settings.keep_raw
        self.added: dict[str, str] = {}
        """The fields that the job adds to each output, and the option that asks for each."""
        if versioned_by is not None:
            self.added[VERSION] = versioned_by
        if predicts:
            self.added |= {PREDICTION: "model", PROBABILITY: "model"}
        self.types: dict[str, type | None] = {PREDICTION: None, PROBABILITY: float} if predicts else {}
        """The type of each field of a prediction. A label has None."""
        if serving is not None:
            self.added |= dict.fromkeys(serving.types, "score_prefix")
            self.types |= serving.types
        self.may_clash = bool(self.added) or self.is_onehot
        """Whether records must go to `check_record`."""

    def heading(self) -> Heading | None:
        """Describe the columns of the output, if the source has shown its own."""
        preview, names, target = self._reader.preview, self._reader.names, self._reader.roles.target
        if preview is None:
            return None
        binned = list(filter(self._columns.is_binned, names))
        blank: dict[Any, Any] = {}
        for name in names:
            is_binned = self._columns.is_binned(name)
            if self.keeps_values or not is_binned:
                blank[name] = None
            if is_binned:
                blank |= dict.fromkeys(self._fields_of(name), 0 if self.is_onehot else None)
        if preview.header is None and target is not None:
            blank[target] = None  # The first rows may have had no label.
        blank |= dict.fromkeys(self.added)
        coded = [] if self.is_onehot else [field for name in binned for field in self._fields_of(name)]
        ids = range(min((self._ids(name).start for name in binned), default=MISSING_ID), self._view.n_ids)
        output, predicted = self._view.settings.output, target if self._predicts else None
        return Heading(
            blank, preview, frozenset(coded), output, ids, self.keeps_values, predicted, self.types
        )

    def check_header(self) -> None:
        """Refuse a source whose every row would clash."""
        preview = self._reader.preview
        header = self._reader.names if preview is not None and preview.header else []
        binned = set(filter(self._columns.is_binned, header))
        if self.is_onehot and (clash := self._onehot_clash(header, binned)):
            raise StreambinError(clash)
        if self.keeps_values:
            taken = {field for name in binned for field in self._fields_of(name)}.intersection(header)
            if taken:
                raise StreambinError(str(raw_values.clash(min(taken))))
        if clash := self._added_clash(header):
            raise StreambinError(clash)

    def check_record(self, message: Message, row: Row) -> None:
        """Refuse a record that has a field with the name of one that its output would add."""
        if clash := self._added_clash((message.shape or message).record):
            raise UnwritableError(clash)
        if self.is_onehot and any("=" in str(name) for name in message.record):
            grouped = self._columns.grouped
            binned = {name for name, value in row.values.items() if is_real(value) or name in grouped}
            if clash := self._onehot_clash(message.record, binned):
                raise UnwritableError(clash)

    def beside_values(
        self, message: Message, row: Row, fields: dict[Any, Any], as_text: bool
    ) -> dict[Any, Any]:
        """Return what a record gains from `fields`, which have both the values and the bins.

        In an output of text, a value stays as it was written. In any other, a cell becomes its number.
        """
        bins = {name: code for name, code in fields.items() if name not in row.values}
        objects = message.shape.objects if message.shape else ()
        for name in bins:
            if name in message.record or name in objects:
                raise raw_values.clash(name)
        return fields if message.cells and not as_text else bins

    def prediction(self, guess: Guess, served: Mapping[str, Any] | None) -> dict[str, Any]:
        """Return the likeliest class, and the probability of the event, or of that class if none is set."""
        if not guess:
            return {PREDICTION: None, PROBABILITY: None}
        best, event = likeliest(guess), self._view.settings.event
        if self._serving is None or served is None:
            return {PREDICTION: best, PROBABILITY: guess.get(best if event is None else event, 0.0)}
        # Beside a score or a decision, it must be the probability that those refer to.
        fields = {PREDICTION: best, PROBABILITY: guess.get(self._view.event, 0.0)}
        if self._serving.decision is not None:
            fields[self._serving.decision] = self._serving.decide(guess, served)
        return fields

    def fill(self, message: Message, row: Row, fields: dict[Any, Any]) -> None:
        """Turn the message into its output, by putting the bins and the added `fields` into its record."""
        record = message.record
        if self.is_onehot and not self.keeps_values:
            passing = {name: value for name, value in record.items() if name not in row.to_bin}
            message.record = passing | fields
        elif message.cells:
            record.update(fields)
        else:
            message.record = record | fields  # The record may be the caller's own dict.

    def _added_clash(self, names: Collection[Any]) -> str | None:
        for name, argument in self.added.items():
            if name in names and argument == "score_prefix":
                advice = f"rename it, or pass {option(argument, 'card_')}"
                return f"column {shown(name)} has the name of a field that this job adds: {advice}"
            if name in names:
                return f"column {shown(name)} has the name of a field that {option(argument)} adds: rename it"
        return None

    def _onehot_clash(self, names: Iterable[Any], binned: Collection[Any]) -> str | None:
        """Say so if a column that passes through has a name that one-hot output may give to a bin."""
        for name in names:
            if isinstance(name, str) and "=" in name and name not in binned:
                feature, _, id_ = name.rpartition("=")
                if any(str(one) == feature and id_ in map(str, self._ids(one)) for one in binned):
                    advice = f"rename it, or pass another {option('output')}"
                    problem = f"column {shown(name)} has the name of a one-hot column of {shown(feature)}"
                    return f"{problem}: {advice}"
        return None

    def _fields_of(self, name: Any) -> list[Any]:
        """Return the fields of the output that hold a feature's bin."""
        if self.is_onehot:
            return [f"{name}={id_}" for id_ in self._ids(name)]
        return [raw_values.key(name) if self.keeps_values else name]

    def _ids(self, name: Any) -> range:
        """Return every bin id that a feature can have. One with no value so far may prove categorical."""
        own = self._view.settings.of(name)
        may_be_rare = own.categorical and name not in self._columns.numeric
        lowest = MISSING_ID - 1 if may_be_rare else MISSING_ID  # The rare bin follows that one.
        return range(lowest - len(own.special), self._view.n_ids)
