"""One function for each earlier version of the format, which rewrites a body as the next version has it.

Version 2 has one `origin` in place of `first_targets`, and no `row_weights`. Its categories are centroids,
whose `means` are keys, beside the lists `categories` and `groups`, and a `NaiveBayes` has its `values` in
place of `hashes`.

A scorecard of version 2 has four memories in its `counts` and `trust`, which are folded into its points as it
loads. The notes that it kept with waiting rows are dropped. The times in `clock` and in the waiting rows'
`timer` become one `present`.

Version 1 also has one `scale` in place of `scales`, and no rules. Its features have `nonfinite_counts`, with
rows for missing values, -inf and +inf, in place of `other_counts` and `infinite_counts`.
"""

from streambin.snapshots.migrations import version_1, version_2

MIGRATIONS = [version_1.migrate, version_2.migrate]
