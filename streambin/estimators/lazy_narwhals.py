"""narwhals, imported at its first use. Rows and the command need no frames, and so need not wait for it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import narwhals.stable.v2 as nw

    Frame = nw.DataFrame[Any]
    Series = nw.Series[Any]
else:

    class _Narwhals:
        def __getattr__(self, name: str) -> Any:
            import narwhals.stable.v2

            found = vars(self)[name] = getattr(narwhals.stable.v2, name)
            return found

    nw = _Narwhals()
    Frame = Series = Any

__all__ = ["Frame", "Series", "nw"]
