"""Which of an output's fields hold bins, and what they are called."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.core import raw_values
from streambin.errors import StreambinError
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.schema import complaints
from streambin.schema.categories import REPEATING
from streambin.schema.columns import Columns
from streambin.schema.message import Message
from streambin.schema.preview import Heading, Preview
from streambin.schema.roles import Roles


class Coder:
    def __init__(self, model: Discretizer, roles: Roles, columns: Columns) -> None:
        self._model, self._view, self._roles, self._columns = model, view_of(model), roles, columns
        self.onehot, self.keeps = model.output == "onehot", self._view.settings.keep_raw
        self.verbatim = False
        """Whether the output is text, in which a value that is kept stays as it was written."""
        self._judged, self._unique = 0, list[Any]()

    def bins(self, name: Any) -> bool:
        """Tell whether the output holds a bin for this field."""
        repeats = self._columns.categories.styles.get(name) == REPEATING
        return self._columns.is_binned(name) and (repeats or not self._view.is_identifier(name))

    def heading(self, table: Preview, names: list[Any], more: Iterable[Any]) -> Heading:
        """Describe the output of a table with these `names`, which has `more` columns at its end."""
        binned = frozenset(filter(self._columns.is_binned, names))
        ids = range(min((self._ids(name).start for name in binned), default=-1), self._view.n_ids)
        blank: dict[Any, Any] = {}
        for name in names:
            if self.keeps or name not in binned:
                blank[name] = None
            if name in binned:
                blank |= dict.fromkeys(self._keys(name), 0 if self.onehot else None)
        coded = frozenset(key for name in binned if not self.onehot for key in self._keys(name))
        return Heading(blank | dict.fromkeys(more), table, coded, self._model.output, ids, self.keeps)

    def check_header(self, header: Collection[Any], binned: Collection[Any]) -> None:
        if self.onehot and (clash := self.clash(header, binned)):
            raise StreambinError(clash)
        if self.keeps and (taken := {key for name in binned for key in self._keys(name)} & set(header)):
            raise StreambinError(str(raw_values.clash(min(taken))))

    def clash(self, names: Iterable[Any], binned: Collection[Any]) -> str | None:
        """Say so if a column that passes through has a name that one-hot output may give to a bin."""
        for name in names:
            if isinstance(name, str) and "=" in name and name not in binned:
                feature, _, id_ = name.rpartition("=")
                if any(str(one) == feature and id_ in map(str, self._ids(one)) for one in binned):
                    return complaints.clash(name, feature)
        return None

    def ruled(self, x: dict[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Return the features that the output loses under rules, and what it gets for them."""
        columns, view = self._columns, self._view
        if view.refreshes != self._judged:
            self._judged = view.refreshes
            self._unique = sorted(filter(view.is_identifier, columns.grouped - columns.identifiers), key=str)
        apart, rare = columns.identifiers, dict[Any, Any]()
        for name in self._unique:
            if name not in x:
                continue
            if columns.categories.styles.get(name) != REPEATING:
                self._roles.warn(name, complaints.identifier(name, late=True))
            elif view.is_identifier(name):
                # The column must hold bins in every row, so until the model sees values repeat they are rare.
                ids, apart = [one.id for one in view.bins(name)], apart | {name}
                code = view.codes(name)[ids.index(-1 if x[name] is None else -2)]
                rare |= {code: 1} if self.onehot else {self._keys(name)[0]: code}
        binned = self._model.transform_one({name: x[name] for name in x if name not in apart} if apart else x)
        return {name: x[name] for name in x.keys() - columns.identifiers} if apart else x, binned | rare

    def beside(self, message: Message, x: Mapping[Any, Any], output: dict[Any, Any]) -> dict[Any, Any]:
        """Return what a record gains from an `output` that has kept the values of its features, `x`."""
        bins = {name: code for name, code in output.items() if name not in x}
        objects = message.shape.objects if message.shape else ()
        for name in bins:
            if name in message.record or name in objects:
                raise raw_values.clash(name)
        return output if message.cells and not self.verbatim else bins

    def _keys(self, name: Any) -> list[Any]:
        """Return the fields of the output that hold a feature's bin."""
        if self.onehot:
            return [f"{name}={id_}" for id_ in self._ids(name)]
        return [raw_values.key(name) if self.keeps else name]

    def _ids(self, name: Any) -> range:
        """Return every bin id that a feature can have. One with no value so far may prove categorical."""
        own = self._view.settings.of(name)
        rare = bool(own.categorical) and name not in self._columns.numeric
        return range(-1 - rare - len(own.special), self._view.n_ids)
