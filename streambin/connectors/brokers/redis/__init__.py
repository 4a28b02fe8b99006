"""Redis streams as sources and sinks.

The job keeps the id of the last entry in its own checkpoint, and uses no consumer group. From Redis to the
same database, outputs are held back until one MULTI adds them and saves that checkpoint. After a kill the
server therefore has both or neither.
"""

from streambin.connectors.brokers.redis.sink import Sink
from streambin.connectors.brokers.redis.source import Source
from streambin.connectors.brokers.redis.transaction import Transaction

__all__ = ["Sink", "Source", "Transaction"]
