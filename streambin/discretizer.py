"""Where pickles of version 0.1 look for the class."""

from streambin.estimators.discretizer import Discretizer as Discretizer
