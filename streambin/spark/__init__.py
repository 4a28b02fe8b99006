"""One set of bins for a whole Spark cluster: learn on the executors, merge, and bin from one model."""

from streambin.errors import needs_extra

with needs_extra("spark"):
    from streambin.spark.binning import transform
    from streambin.spark.fitting import fit
    from streambin.spark.streaming import batch_handler

__all__ = ["batch_handler", "fit", "transform"]
