"""Refusing a source that lacks columns that the model has learned, before any row is binned."""

from collections.abc import Collection, Mapping
from typing import Any

from streambin.core import misspellings
from streambin.errors import StreambinError, option
from streambin.schema import names
from streambin.schema.preview import Preview
from streambin.schema.roles import Roles

# Records may be sparse. A file lacks a field only if no row has it, which by chance would be rarer than this.
_CHANCE = 1e-4
_MOST_NAMED = 12  # columns in the advice


def check(
    preview: Preview,
    columns: Collection[Any],
    roles: Roles,
    needed: Mapping[Any, float],
    *,
    only_labels: bool,
) -> None:
    """Raise if a source, with these `columns` in its header or first rows, lacks some that the run needs.

    `needed` maps each such column to the share of the learned rows that had it. A column also counts as
    lacking if the source spells it differently, or if a frozen run's header has no learned column at all.
    A file with `only_labels` need have none of them.
    """
    view, not_features = roles.view, {*roles.reserved, *roles.ignore}
    learned = {name for name in roles.learned if roles.is_wanted(name)}
    unknown = [name for name in columns if name not in roles.learned and name not in not_features]
    present = learned.intersection(columns)
    # Nothing is lost with a column that the model makes no use of, such as one of identifiers.
    if needed:
        used = learned.intersection(needed)
    else:
        used = {name for name in learned if not view.is_identifier(name)}
    absent = used.intersection(misspellings.respelt(learned, [*present, *unknown]))
    only_labels = only_labels or (roles.key is not None and not present)
    unmet = set() if only_labels else learned.intersection(needed) - present
    if preview.header is not None:
        absent |= unmet
        if roles.frozen and not (present or only_labels):
            absent = used
    elif preview.finished and unmet:
        absent |= _never_met(preview, unmet, needed)
    if absent:
        cure = f"add it, or to do without it pass {option('ignore', sorted(absent, key=str)[:_MOST_NAMED])}"
        raise StreambinError(misspellings.lacking(absent, unknown, cure))


def check_not_other_data(preview: Preview, columns: Collection[Any], roles: Roles) -> None:
    """Keep a state from learning a file that has none of its features, as it is likely the wrong state."""
    view = roles.view
    learned = [name for name in roles.learned if roles.is_wanted(name) and not view.is_identifier(name)]
    if roles.frozen or not learned or not set(learned).isdisjoint(columns):
        return
    if not any(map(roles.is_feature, columns)):  # It may hold only labels.
        return
    shares = {name: view.share_of_rows(name) for name in learned}
    if preview.header is not None or _all_never_met(preview, shares):
        listed = names.listed(sorted(learned, key=str))
        raise StreambinError(
            f"the source has none of the state's features, which are {listed}: give"
            f" other data a new {option('state')}, or to add its columns to this one name them in"
            f" {option('features')}"
        )


def _all_never_met(preview: Preview, shares: Mapping[Any, float]) -> bool:
    """Tell whether no row has any of these fields, though one was too common for that to be chance."""
    rows = len(preview.sample)
    for message in preview.later:
        if not shares.keys().isdisjoint(message.record):
            return False
        rows += 1
    return (1 - max(shares.values())) ** rows < _CHANCE


def _never_met(preview: Preview, fields: set[Any], shares: Mapping[Any, float]) -> set[Any]:
    """Return those of `fields` that no row has, though they were too common for that to be chance."""
    unmet, rows = set(fields), len(preview.sample)
    for message in preview.later:
        unmet.difference_update(message.record)
        rows += 1
        if not unmet:
            break
    return {name for name in unmet if (1 - shares[name]) ** rows < _CHANCE}
