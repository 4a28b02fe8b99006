# cython: annotation_typing=False, infer_types=True, cdivision=True
# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The row being learned, in the form the tables read."""

from streambin.core.arrays import filled


class Row:
    def __init__(self, capacity: int) -> None:
        self.size = 0
        self.slots = filled((capacity,), 0)
        self.values = filled((capacity,), 0.0)
        self.found = filled((capacity,), 0)  # scratch for search results
        self.column = 0  # of the label in a row of counts; 0 for no label
        self.weight = 1.0
