"""JSON that any parser reads."""

import json
import math
from typing import Any


def dumps(data: Any) -> str:
    """Return ASCII, which no name can use to steer a terminal, with null for NaN and the infinities."""
    return json.dumps(_finite(data), indent=2, allow_nan=False)


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
