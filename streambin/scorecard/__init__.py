"""What a scorecard learns on top of the bins. Start with `Card`, which scores, and `Scorer`, which feeds it.

A card's features have *slots* of their own, and slot 0 is the base: a feature with one bin, which every row
is in. A bin is known by its *place* in `View.bins`. A row is a place for each slot, or -1 for an absent
feature.

A feature's *home* is the state that has its bins: 0 for the user's discretizer, or 1 for the card's
own, which groups the text that the first passes through.

In the loops, `f` is a slot of the card, `g` a slot of a state, `b` a place and `c` a class.
"""
