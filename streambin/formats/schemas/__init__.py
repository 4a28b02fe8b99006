"""Messages that only their schema can explain: Avro, Protobuf and JSON Schema, in Confluent's framing.

`frames` finds which schema a message names, and a `base.Schema` reads the rest. `avro_output` writes Avro.
Nothing here talks to a registry. The modules that use Avro's or Protobuf's library need the extra `schemas`.
"""
