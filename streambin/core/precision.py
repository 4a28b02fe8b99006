"""Values from columns that are narrower than a double."""

from typing import Any

from streambin.core.settings import FeatureSettings


def widened(values: Any, own: FeatureSettings) -> Any:
    """Return a NumPy array or scalar of float32 or float16 as doubles."""
    return values.astype("float64")
