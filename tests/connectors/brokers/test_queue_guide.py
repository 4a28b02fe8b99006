import re

from conftest import require
from manual import ROOT, follow
from servers import SEARCH, RedisServer, free_port


def test_a_reader_can_follow_the_guide(tmp_path, tmp_path_factory, monkeypatch):
    require(RedisServer, "redis", "prometheus_client")
    monkeypatch.setenv("PATH", SEARCH)
    text = (ROOT / "docs" / "guides" / "queue.md").read_text("utf-8")
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        for shown, port in {"6379": server.port, "9100": free_port()}.items():
            text = re.sub(rf"(?<![\d.]){shown}\b", str(port), text)
        assert follow(text.replace("localhost", "127.0.0.1"), tmp_path)
