"""`help()` is enough: each public name describes its parameters, and has an example that runs."""

import importlib
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from manual import follow_docstrings, modules_with_examples

import streambin

PUBLIC = ["streambin", "streambin.methods", "streambin.connectors", "streambin.sklearn", "streambin.spark"]


def public(module):
    """Yield each class, function and method of our own, with its name and whether it needs an example."""
    if module == "streambin.spark":
        pytest.importorskip("pyspark")
    module = importlib.import_module(module)
    for name in module.__all__:
        value = getattr(module, name)
        if callable(value):
            yield name, value, True
        if inspect.isclass(value):
            for key, method in inspect.getmembers(value, inspect.isfunction):
                if not key.startswith("_") and method.__module__.startswith("streambin"):
                    yield f"{name}.{key}", method, not is_protocol(value)  # whose example is a whole class


def is_protocol(value):
    return getattr(value, "_is_protocol", False)


def parameters(value):
    if is_protocol(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return set()
    return set(inspect.signature(value).parameters) - {"self"}


def described(value):
    """Return the names that have a text under "Parameters", or for a record under "Attributes"."""
    text = inspect.getdoc(value) or ""
    sections = dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", text, re.MULTILINE | re.DOTALL))
    entries = re.findall(r"^(\S.*)\n +\S", sections.get("Parameters") or sections.get("Attributes", ""), re.M)
    return {name.lstrip("*") for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("module", PUBLIC)
def test_every_parameter_is_described_and_no_other(module):
    found = {name: parameters(value) ^ described(value) for name, value, _ in public(module)}
    assert found
    assert {name: wrong for name, wrong in found.items() if wrong} == {}


@pytest.mark.parametrize("module", PUBLIC)
def test_every_name_has_a_docstring_with_an_example(module):
    for name, value, needs_example in public(module):
        # A class must not borrow its base's.
        text = value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
        assert text, name
        assert "Examples" in text or not needs_example, name


@pytest.mark.parametrize("module", [one for one in modules_with_examples() if ".spark." not in one])
def test_the_examples_run(module, tmp_path):
    follow_docstrings(module, tmp_path, streambin=streambin, np=np, pd=pd)
