"""Kafka, Redis and RabbitMQ. Only `address` and `base` can be imported without the extras."""
