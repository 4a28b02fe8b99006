"""`streambin merge`: join models that were learned on separate shards."""

import argparse
import contextlib
import os

import streambin
from streambin.cli import options, terminal
from streambin.connectors.files import FileStore
from streambin.errors import StreambinError

_DESCRIPTION = """\
Join states that were learned on separate shards, with the same settings.
The bin ids of the first one carry on."""
_EXAMPLES = """\
examples:
  streambin run january.csv --target class --state january.bin --to /dev/null
  streambin run february.csv --target class --state february.bin --to /dev/null
  streambin merge january.bin february.bin --to both.bin
"""


def add_parser(subparsers: "options.Subparsers") -> None:
    parser = subparsers.add_parser(
        "merge", help="join states learned on separate shards", description=_DESCRIPTION, epilog=_EXAMPLES
    )
    parser.set_defaults(command=_merge)
    parser.add_argument("states", metavar="STATE", nargs="+", help="a file saved by --state or by save()")
    parser.add_argument("--to", metavar="FILE", required=True, help="where to save the merged state")


def _merge(args: argparse.Namespace) -> None:
    raise NotImplementedError
