"""What programs may rely on. Lines may be added to public.txt, but none that was released may change."""

import argparse
import dataclasses
import importlib
import inspect
from pathlib import Path

import pytest

from streambin import cli

SECTIONS = Path(__file__).with_name("public.txt").read_text().split("\n\n")
PINNED = {section.splitlines()[0].strip("[]"): section.splitlines()[1:] for section in SECTIONS}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def members(name, kind):
    """Yield what our own code gives a class, leaving out what it inherits from river or Python."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("streambin")]
    found = {key: value for base in ours for key, value in vars(base).items()}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for key in sorted({*found, *(field.name for field in fields), *vars(kind).get("__annotations__", ())}):
        if not key.startswith("_"):
            value = found.get(key)
            yield f"{name}.{key}{signature(value) if inspect.isfunction(value) else ''}"


def names(module):
    for key in module.__all__:
        name, value = f"{module.__name__}.{key}", getattr(module, key)
        if inspect.isclass(value) and issubclass(value, Exception):
            yield f"{name} < {', '.join(base.__name__ for base in value.__bases__)}"
        elif inspect.isclass(value):
            yield name + ("" if getattr(value, "_is_protocol", False) else signature(value))
            yield from members(name, value)
        else:
            yield name + (signature(value) if callable(value) else "")


def flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
        elif action.dest != "help":
            choices = "|".join(action.choices or ())
            takes = "" if action.nargs == 0 else f" {choices or action.metavar}"
            yield " ".join([parser.prog, *action.option_strings]) + takes


@pytest.mark.parametrize("module", [section for section in PINNED if section.startswith("streambin")])
def test_names_and_signatures(module):
    if module == "streambin.spark":
        pytest.importorskip("pyspark")
    assert list(names(importlib.import_module(module))) == PINNED[module]


def test_flags():
    assert list(flags(cli.parser())) == PINNED["flags"]
