"""One set of bins for a whole Spark cluster: learn on the executors, merge, and bin from one model."""

from streambin.errors import needs_extra

with needs_extra("spark"):
    from streambin.spark.fitting import fit
    from streambin.spark.sql_transform import transform
    from streambin.spark.streaming import batch_handler

__all__ = ["batch_handler", "fit", "transform"]
