"""Centroids, bins and the refresh schedule. A module with a .pxd beside it is compiled when possible."""

import warnings

from streambin.core.learning import COMPILED

__all__ = ["COMPILED"]

if not COMPILED:
    warnings.warn(
        "streambin's loops are not compiled, so it gives the same results many times more slowly;"
        " install a C compiler and reinstall streambin, or if you are in its clone, start Python elsewhere",
        RuntimeWarning,
        stacklevel=2,
    )
