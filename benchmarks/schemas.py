"""The worker's rate on Avro and Protobuf against its rate on JSON, from Kafka to Kafka.

    PATH="$PATH:$(.ci/brokers)" python benchmarks/schemas.py

A message has ten features and one of two labels. Rates are by the worker's processor time, its Kafka client's
included, and each is the best of the rounds. The registry is asked only at the start, so a stand-in serves.
"""

import argparse
import contextlib
import json
import logging
import random
import sys
import tempfile
import time
import uuid
from pathlib import Path

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import message_factory

import streambin
from streambin.formats.schemas import proto_files
from streambin.formats.schemas.base import Text

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "connectors" / "brokers"))
import clients
import registries
import servers

TYPES = {f"x{n}": "double" for n in range(10)} | {"label": "string"}
CASES = [("JSON", "JSON"), ("Avro", "JSON"), ("Protobuf", "JSON"), ("Avro", "Avro"), ("Protobuf", "Avro")]
DISTINCT = 5000


def bodies(url):
    """Return the same rows in each format, as Confluent's serializers write them."""
    generator = random.Random(0)
    rows = [{name: generator.gauss(0, 1) for name in TYPES} for _ in range(DISTINCT)]
    rows = [row | {"label": "high" if row["x0"] > 0 else "low"} for row in rows]
    client, settings = (
        SchemaRegistryClient({"url": url}),
        {"subject.name.strategy": topic_subject_name_strategy},
    )
    context = SerializationContext("rows", "value")
    schema = {"type": "record", "name": "Row", "fields": [{"name": n, "type": t} for n, t in TYPES.items()]}
    avro = AvroSerializer(client, json.dumps(schema), conf=settings)
    fields = "".join(f"{kind} {name} = {n};" for n, (name, kind) in enumerate(TYPES.items(), 1))
    pool, _ = proto_files.load([Text("row.proto", f'syntax = "proto3"; message Row {{{fields}}}')])
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Row"))
    protobuf = ProtobufSerializer(message, client, settings)
    return {
        "JSON": [json.dumps(row).encode() for row in rows],
        "Avro": [avro(row, context) for row in rows],
        "Protobuf": [protobuf(message(**row), context) for row in rows],
    }


def rate(kafka, source, format, options):
    began = time.process_time()
    ends = kafka.url(source), kafka.url(f"{uuid.uuid4().hex}?format={format.lower()}")
    result = streambin.run(*ends, target="label", stop_at_end=True, source_options=options)
    return result.rows / (time.process_time() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.KafkaServer(stack.enter_context(tempfile.TemporaryDirectory())))
        kafka, registry = clients.KafkaClient(server.hosts), stack.enter_context(registries.StandIn())
        for topic, distinct in bodies(registry.url).items():
            kafka.create(topic)
            for _ in range(args.messages // DISTINCT):
                kafka.put(topic, distinct)
        rates = dict.fromkeys(CASES, 0.0)
        for source, format in CASES * args.rounds:
            options = {} if source == "JSON" else {"schema.registry.url": registry.url}
            rates[source, format] = max(rates[source, format], rate(kafka, source, format, options))
    print("| From | To | Messages a second | Ratio to JSON |\n|---|---|--:|--:|")
    for (source, format), one in rates.items():
        print(f"| {source} | {format} | {one:,.0f} | {one / rates[CASES[0]]:.2f} |")


if __name__ == "__main__":
    main()
