"""A check's findings, for a program and for a reader."""

import pathlib
from collections.abc import Sequence
from typing import Any

from streambin.reports import page
from streambin.reports.layout import Section, as_html, as_text
from streambin.snapshots.storage import StrPath


class CheckReport(dict[str, Any]):
    """What `streambin check --json` prints, as a dict. It prints, and shows in a notebook, as the report."""

    def __init__(self, found: dict[str, Any], sections: Sequence[Section], as_page: page.Page) -> None:
        super().__init__(found)
        self._sections, self._page = sections, as_page

    def __repr__(self) -> str:
        return as_text(self._sections)

    def _repr_html_(self) -> str:
        return as_html(self._sections)

    def to_html(self, path: StrPath) -> None:
        """Write the report as one page, with its plots. Needs the extra `plot`."""
        pathlib.Path(path).write_bytes(page.render(self._page).encode())
