"""A run's health as Prometheus metrics, and the server of those and of /healthz."""

import contextlib
import dataclasses
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from wsgiref import simple_server

from streambin.connectors.brokers.retrying import outages
from streambin.errors import StreambinError, log, needs_extra
from streambin.pipeline.event_scores import EventBlocks
from streambin.reports import shift
from streambin.reports.layout import printable
from streambin.worker import drift, logs
from streambin.worker.health import Health

with needs_extra("metrics"):
    import prometheus_client as prometheus
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector

_COMMIT_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10
_NAME_WIDTH = 100
NAMED_FEATURES = 50
"""How many features have a series of their own in a metric: the worst."""
NAMED_GROUPS = 20
_SECONDS_FOR_GROUPS = 1.0  # of a scrape; the groups that it does not reach keep their last figure
# Measuring a feature takes about a millisecond from the loop, so a wide model's figures are kept for a while.
_ALWAYS_FRESH, _SECONDS_A_FEATURE = 100, 0.05
_LABEL_COUNTERS = {
    "matched": "Rows learned with a label from another message.",
    "early": "Labels that came before their row.",
    "twice": "Labels for a key that had one already.",
    "late": "Labels for a row that had stopped waiting.",
    "never": "Rows that stopped waiting, and were learned without a label.",
    "unmatched": "Labels that stopped waiting for a row.",
    "repeated": "Rows that stopped waiting because their key came again.",
    "keyless": "Rows with no key, which were learned at once.",
}


class Metrics(Collector):
    """Turns a run's `Health` into metrics at each scrape.

    It has a registry of its own, so that a caller's metrics and those of other runs stay apart.
    """

    def __init__(self, health: Health) -> None:
        self._health = health
        self._highest: dict[str, float] = {}
        self._drifts: list[drift.Drift] = []
        self._drifts_due = 0.0
        self._scraping = threading.Lock()
        self.registry = prometheus.CollectorRegistry()
        self.registry.register(self)
        prometheus.ProcessCollector(registry=self.registry)
        self.commits = prometheus.Histogram(
            "streambin_commit_duration_seconds",
            "Time taken by commits.",
            buckets=_COMMIT_BUCKETS,
            registry=self.registry,
        )

    def collect(self) -> list[Metric]:
        with self._scraping:
            return [*self._of_loop(), *self._of_labels(), *self._of_features(), *self._of_groups()]

    def _counter(self, name: str, text: str, value: float) -> Metric:
        # A lost commit takes the run back a little, and Prometheus would take that for a restart.
        value = self._highest[name] = max(value, self._highest.get(name, 0))
        return CounterMetricFamily(f"streambin_{name}", text, value)

    def _of_loop(self) -> Iterator[Metric]:
        health, now = self._health, time.monotonic()
        rows = health.result.rows if health.result else 0
        yield self._counter("rows", "Rows that this run has binned.", rows)
        yield _labelled(
            CounterMetricFamily, "rejects", "Messages that this run has set aside.", "reason", health.rejects
        )
        yield _labelled(
            CounterMetricFamily, "reloads", "Requests to load the state again.", "result", health.reloads
        )
        yield from _gauges(
            ("healthy", "1 if /healthz passes, or else 0.", health.trouble() is None),
            ("broker_lost", "1 while a broker is out of reach, or else 0.", bool(health.outages)),
            ("lag_messages", "Messages that the source has yet to give.", health.lag),
            (
                "commit_age_seconds",
                "Time since the last commit, or since the start.",
                now - health.last_commit,
            ),
            ("uncommitted_rows", "Rows binned since the last commit.", max(0, rows - health.committed)),
            ("bin_version", "The version of the bins in use.", health.result and health.result.version),
            ("published_version", "The version of the last model published.", health.published),
            (
                "model_stale",
                "1 while the newest model cannot be published, fetched or used, or else 0.",
                health.is_model_stale or health.is_model_lost,
            ),
            ("learned_rows", "Rows that the model in use has learned.", health.view and health.view.rows),
        )

    def _of_labels(self) -> Iterator[Metric]:
        if (result := self._health.result) is None:
            return
        if result.labels is not None:
            counts = dataclasses.asdict(result.labels)
            yield from _gauges(
                ("rows_waiting", "Rows that wait for a label.", counts["waiting"]),
                ("labels_waiting", "Labels that wait for their row.", counts["held"]),
            )
            for name, text in _LABEL_COUNTERS.items():
                yield self._counter(f"labels_{name}", text, counts[name])
        if result.scores is not None:
            scores = dataclasses.replace(result.scores)
            yield self._counter("predictions_scored", "Predictions whose label has come.", scores.weight)
            yield self._counter("predictions_correct", "Those of them that were right.", scores.hits)
            yield self._counter("predictions_log_loss", "The sum of their log losses.", scores.loss)
            yield from _gauges(
                ("accuracy", "The share of all scored predictions that were right.", scores.accuracy),
                ("log_loss", "The mean log loss of all scored predictions.", scores.log_loss),
            )
            if scores.of_event is not None:
                yield from self._of_event(scores.of_event)

    def _of_event(self, blocks: EventBlocks) -> Iterator[Metric]:
        overall = blocks.overall()
        yield self._counter(
            "events_observed", "Scored predictions whose label was the event.", overall.observed
        )
        yield self._counter(
            "events_expected", "The event's probability, summed over scored predictions.", overall.expected
        )
        for prefix, which, scores in (("", "all scored", overall), ("recent_", "recent", blocks.recent())):
            if scores is not None:
                yield from _gauges(
                    (f"{prefix}auc", f"The area under the ROC curve of {which} predictions.", scores.auc),
                    (
                        f"{prefix}mean_prediction",
                        f"The event's mean probability in {which} predictions.",
                        scores.mean_prediction,
                    ),
                    (
                        f"{prefix}event_rate",
                        f"The event's share of the labels of {which} predictions.",
                        scores.event_rate,
                    ),
                )

    def _latest_drifts(self) -> list[drift.Drift]:
        health = self._health
        if len(self._drifts) <= _ALWAYS_FRESH or time.monotonic() >= self._drifts_due:
            self._drifts = list(drift.drifts(health.result.model, list(health.recent), health.is_wanted))
            self._drifts_due = time.monotonic() + _SECONDS_A_FEATURE * len(self._drifts)
        return self._drifts

    def _of_features(self) -> Iterator[Metric]:
        if self._health.view is None:
            return
        found = self._latest_drifts()
        indexes = [(one.name, one.psi) for one in found if one.psi is not None]
        indexes.sort(key=lambda pair: -pair[1])
        missing = [(one.name, one.missing) for one in sorted(found, key=_values_kept)]
        shifted = [name for name, psi in indexes if psi > shift.LARGE]
        silent = [one for one in found if one.missing == 1 and one.missing_then < 1]
        yield from _gauges(
            ("features", "Features that are watched.", len(found)),
            ("features_shifted", f"Those with a stability index above {shift.LARGE}.", len(shifted)),
            ("features_silent", "Those that have had values, but have none in recent rows.", len(silent)),
        )
        text = "The share of recent rows with no value of the feature."
        yield _labelled(GaugeMetricFamily, "feature_missing_ratio", text, "feature", _worst(missing))
        text = "The population stability index of recent rows against what the model has learned."
        yield _labelled(GaugeMetricFamily, "feature_psi", text, "feature", _worst(indexes))

    def _of_groups(self) -> Iterator[Metric]:
        if (watch := self._health.groups) is None:
            return
        view, silent = watch.view, set(watch.silent())
        drifts = [one for one in watch.drifts(_SECONDS_FOR_GROUPS) if one.key not in silent]
        shifted = sum(one.psi > shift.LARGE for one in drifts)
        yield from _gauges(
            ("groups", "Groups that the model in use has.", view.n_groups),
            ("groups_max", "The most groups that it may have.", view.settings.max_groups),
            ("groups_silent", "Groups with no row for far longer than is usual for them.", len(silent)),
            ("groups_measured", "Other groups with enough rows in this run for an index.", len(drifts)),
            ("groups_shifted", f"Those with a stability index above {shift.LARGE}.", shifted),
        )
        text = "Learned rows that got the pooled bins, since there was no room for their group."
        yield self._counter("rows_past_max_groups", text, view.rows_past_limit)
        text = "Learned rows that got the pooled bins, since a field that names the group was missing."
        yield self._counter("rows_without_group", text, view.rows_without_key)
        text = "Rows of this run whose group the model does not have."
        yield self._counter("rows_of_unknown_groups", text, watch.rows_unknown)
        worst: dict[tuple[str, str], float] = {}
        for key, feature, psi in drifts[:NAMED_GROUPS]:
            parts = key if isinstance(key, tuple) else (key,)
            labels = printable(",".join(map(str, parts)), _NAME_WIDTH), printable(feature, _NAME_WIDTH)
            worst.setdefault(labels, psi)
        text = "The stability index of a group's recent values against its own past, in its worst feature."
        family = GaugeMetricFamily("streambin_group_psi", text, labels=["group", "feature"])
        for labels, psi in worst.items():
            family.add_metric(labels, psi)
        yield family


def _values_kept(one: drift.Drift) -> float:
    """Return how often a feature has a value now, as a multiple of how often it had one."""
    return (1 - one.missing) / (1 - one.missing_then) if one.missing_then < 1 else 1.0


def _worst(ranked: list[tuple[Any, float]]) -> dict[str, float]:
    """Return the first few values by their features' labels. Of two that look alike, the worse stays."""
    labelled: dict[str, float] = {}
    for name, value in ranked[:NAMED_FEATURES]:
        labelled.setdefault(printable(name, _NAME_WIDTH), value)
    return labelled


def _gauges(*gauges: tuple[str, str, Any]) -> Iterator[Metric]:
    """Yield a gauge for each name, help text and value, except where the value is None."""
    for name, text, value in gauges:
        if value is not None:
            yield GaugeMetricFamily(f"streambin_{name}", text, float(value))


def _labelled(kind: Any, name: str, text: str, label: str, values: dict[str, Any]) -> Any:
    """Return a metric of this `kind` with a sample for each of `values`, whose keys are its `label`."""
    family = kind(f"streambin_{name}", text, labels=[label])
    for key, value in list(values.items()):
        family.add_metric([key], value)
    return family


class _Handler(simple_server.WSGIRequestHandler):
    timeout = 10  # A client that says nothing must not keep its thread.

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are no part of the run's log."""


class _Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True

    def server_bind(self) -> None:
        # HTTPServer's own asks DNS for the machine's name, which can take many seconds.
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = str(self.server_address[0]), self.server_address[1]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up would print a traceback."""


class _ServerOnIPv6(_Server):
    address_family = socket.AF_INET6


@contextlib.contextmanager
def served(health: Health, host: str, port: int) -> Iterator[None]:
    """Serve /metrics and /healthz from a thread, for as long as the block lasts."""
    metrics = Metrics(health)
    health.observe_commit = metrics.commits.observe
    expose = prometheus.make_wsgi_app(metrics.registry)

    def app(environ: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        path = environ["PATH_INFO"].rstrip("/")
        status, text = "404 Not Found", "there are /metrics and /healthz"
        if path == "/healthz":
            trouble = health.trouble()
            status, text = "503 Service Unavailable" if trouble else "200 OK", trouble or "ok"
        elif path in ("", "/metrics"):
            try:
                return list(expose(environ, respond))
            except Exception:
                log.warning("a scrape of the metrics failed", exc_info=True)
                status, text = "500 Internal Server Error", "the scrape failed"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    shown, server_class = host, _Server
    if ":" in host:
        shown, server_class = f"[{host}]", _ServerOnIPv6
    try:
        server = server_class((host, port), _Handler)
    except (OSError, UnicodeError, TypeError) as error:
        problem = getattr(error, "strerror", None) or error
        raise StreambinError(f"cannot serve metrics on {shown}:{port}: {problem}") from None
    with server:
        server.set_app(app)
        thread = threading.Thread(
            target=lambda: server.serve_forever(poll_interval=0.1), name="streambin-metrics", daemon=True
        )
        thread.start()
        token = outages.set(health.outages)
        try:
            url = f"http://{shown}:{server.server_port}/metrics"
            log.info("serving metrics at %s", url, extra=logs.facts("metrics", url=url))
            yield
        finally:
            outages.reset(token)
            server.shutdown()
            thread.join()
