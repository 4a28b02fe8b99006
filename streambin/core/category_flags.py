"""What the table of categories notes of each entry beside its counts. Compiled modules keep typed copies."""

# The columns of `CategoryTable.marks`, and how many they are.
GROUP, TIMES, SPELLING, MARKS = 0, 1, 2, 3
UNLISTED, FREED = -1, -2  # in place of a group: it is in the bin of rare values; it is to be tracked no more
MOST_TIMES = 3
UNNAMED = -1  # in place of a spelling: the model keeps only the key

# When a feature keeps the name of a category. `identifiers` says why. Only ALWAYS, which is for a
# feature that the user has made categorical, also names the values that `keys.is_barred` tells.
NEVER, WHEN_REPEATED, AT_ONCE, ALWAYS = 0, 1, 2, 3
