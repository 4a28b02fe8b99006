"""The rules that the user gives in flags, in a file of rules and in a job's file."""

import argparse

from streambin.estimators.rules import Rule
from streambin.formats.layout import Reading
from streambin.job import rule_files


def given(args: argparse.Namespace, reading: Reading) -> list[Rule] | None:
    rules = ([] if args.rules is None else rule_files.read(args.rules)) + getattr(args, "own_rules", [])
    general, file = {"trend": args.trend, "min_share": args.min_share}, args.rules or vars(args).get("config")
    return rule_files.combined(rules, file, general, args.categorical or (), args.source, reading)
