"""Sources and sinks: the protocols to write your own, and a reader of records from any source."""

from streambin.connectors.protocols import Codec, Message, Sink, Source
from streambin.connectors.sources import records

__all__ = ["Codec", "Message", "Sink", "Source", "records"]
