"""Where pickles of version 0.1 look for the class."""

from streambin.estimators.naive_bayes import NaiveBayes as NaiveBayes
