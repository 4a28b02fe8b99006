"""Skips a test whose server or client is not installed. In CI it fails instead."""

import importlib.util
import os

import pytest


def require(server, *modules):
    missing = [name for name in ("tenacity", *modules) if importlib.util.find_spec(name) is None]
    if server is not None:
        missing += server.missing()
    if not missing:
        return
    advice = (
        f"missing {', '.join(missing)}: run pip install "
        "'.[kafka,redis,rabbitmq,mqtt,nats,schemas,test-brokers]' "
        'and PATH="$PATH:$(.ci/brokers)"'
    )
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(advice)
    pytest.skip(advice)
