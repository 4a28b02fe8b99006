"""Publishing a model to a file or a Kafka topic, and following the newest one there.

A published model is an ordinary snapshot with a version, and without positions or rows. Its place holds only
the newest, and shows each one whole or not at all.
"""

from streambin.connectors.published.places import Spec, name_of, read, topic_of
from streambin.connectors.published.publisher import EVERY, Publisher
from streambin.connectors.published.subscription import Subscription

__all__ = ["EVERY", "Publisher", "Spec", "Subscription", "name_of", "read", "topic_of"]
