"""A report as one HTML page that needs no network."""

import base64
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streambin.errors import needs_extra
from streambin.reports.layout import Section, printable

MARK = b'<meta name="generator" content="streambin">'
"""What stands near the start of every such page."""


class Part(NamedTuple):
    """A table with its notes, and perhaps above it a `picture`, which is drawn only when it is needed."""

    section: Section
    picture: Callable[[], Any] | None = None


class Page(NamedTuple):
    title: str
    facts: Sequence[str]
    findings: Sequence[str]
    chapters: dict[str, list[Part]]


def check_installed() -> None:
    """Fail before a long read, and not after it, if a page cannot be made."""
    with needs_extra("plot"):
        import jinja2  # noqa: F401
        import matplotlib  # noqa: F401


def render(page: Page) -> str:
    check_installed()
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("streambin.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "drawn": _drawn}
    return templates.get_template("page.html").render(page=page)


def _drawn(picture: Callable[[], Any]) -> str:
    """As an image, an SVG shares no ids or styles with the page or with another picture."""
    from streambin.reports import plot

    return base64.b64encode(plot.render(None, "svg", lambda _: picture())).decode()
