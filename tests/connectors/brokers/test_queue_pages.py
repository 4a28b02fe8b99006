from conftest import require
from manual import ROOT, follow
from servers import SEARCH, RedisServer, free_port


def test_a_reader_can_follow_the_guide(tmp_path, tmp_path_factory, monkeypatch):
    require(RedisServer, "redis", "prometheus_client")
    monkeypatch.setenv("PATH", SEARCH)
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        assert follow(ROOT / "docs" / "guides" / "queue.md", tmp_path, {6379: server.port, 9100: free_port()})
