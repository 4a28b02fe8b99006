"""Outputs that keep each value, and have its bin beside it."""

SUFFIX = "_bin"
