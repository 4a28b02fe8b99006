"""Which field is a number, a category or the target, and how a missing value is spelt."""
