"""Draws readme.png: streambin's own plot of two features of the image segments that ship with river."""

from pathlib import Path

from river import datasets

import streambin

model = streambin.Discretizer(max_bins=6)
for row, label in datasets.ImageSegments():
    model.learn_one(row, label)
model.plot(features=["rawred-mean", "hue-mean"]).savefig(Path(__file__).with_name("readme.png"))
