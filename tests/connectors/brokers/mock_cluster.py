"""librdkafka's mock cluster on loopback: a second implementation of Kafka, which can be slow or refuse.

It shows aborted records and fences nobody, so it proves nothing about exactly-once.
"""

import ctypes
import importlib.metadata

PRODUCE, LIST_OFFSETS, OFFSET_FETCH, ADD_PARTITIONS_TO_TXN = 0, 2, 9, 24


def library():
    """Return the copy that confluent-kafka's wheel holds, since Python has no binding for the controls."""
    files = [
        file for file in importlib.metadata.files("confluent-kafka") if file.name.startswith("librdkafka")
    ]
    return ctypes.CDLL(str(files[0].locate())) if files else None


class MockCluster:
    def __init__(self):
        self._library = library()
        settings = self._call("conf_new")
        for name, value in {"test.mock.num.brokers": "1", "log_level": "0"}.items():
            self._call("conf_set", settings, name, value, None, 0)
        self._owner = self._call("new", 0, settings, None, 0)
        self._cluster = self._call("handle_mock_cluster", self._owner)
        self.hosts = ctypes.string_at(self._call("mock_cluster_bootstraps", self._cluster)).decode()
        assert self.hosts.startswith("127.0.0.1:")

    def _call(self, name, *arguments):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*(a.encode() if isinstance(a, str) else a for a in arguments)))

    def create(self, topic, partitions=1):
        self._call("mock_topic_create", self._cluster, topic, partitions, 1)

    def delay(self, milliseconds):
        self._call("mock_broker_set_rtt", self._cluster, 1, milliseconds)

    def fail_topic(self, topic, code):
        """Answer questions about the topic with an error, or with code 0 stop doing so."""
        self._call("mock_topic_set_error", self._cluster, topic, code)

    def fail_requests(self, kind, *codes):
        errors = (ctypes.c_int * len(codes))(*codes)
        self._call("mock_push_request_errors_array", self._cluster, kind, ctypes.c_size_t(len(codes)), errors)

    def stop(self):
        self._call("mock_broker_set_down", self._cluster, 1)

    def close(self):
        self._call("destroy", self._owner)
