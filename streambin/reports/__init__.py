"""What a model has learned, for people and for other systems. Nothing here changes a model.

A report has two halves. One class computes its figures from a `View`: `Summary`, `Stability`, `Check` or
`Points`. Functions then word those figures as `layout.Section`s, which print as text or HTML, or draw them.
"""
