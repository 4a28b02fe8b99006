"""The categories of version 2, as version 3 has them."""

from typing import Any


def migrate(body: dict[str, Any]) -> None:
    """Version 3 holds categories as version 2 does."""
