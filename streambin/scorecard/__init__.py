"""What a scorecard learns on top of the bins.

Its features have *slots* of their own, and slot 0 is the base: a feature with one bin, which every row is in.
A bin is known by its *place* in `View.bins`. A row is a place for each slot, or -1 for an absent feature.
"""
