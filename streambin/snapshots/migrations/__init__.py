"""One function for each earlier version of the format, which rewrites a body as the next version has it."""

from streambin.snapshots.migrations import version_1, version_2

MIGRATIONS = [version_1.migrate, version_2.migrate]
