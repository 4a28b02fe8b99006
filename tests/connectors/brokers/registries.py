"""Schema registries on loopback: a real one, and a stand-in that can fail on request."""

import base64
import http.server
import json
import re
import ssl
import threading
import urllib.parse
import urllib.request
import uuid

from servers import KafkaServer, Server, wait_until


class Apicurio(Server):
    programs = ("registry-java", "java")

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}/apis/ccompat/v6"

    def commands(self):
        where = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.port}"]
        java = [*KafkaServer.java_options, "-Djava.net.preferIPv4Stack=true"]
        return [(["registry-java", *java, *where], self.port)]

    def start(self):
        super().start()
        wait_until(lambda: urllib.request.urlopen(f"{self.url}/subjects", timeout=60).close() is None)


class StandIn:
    """The part of Confluent's API that its clients use. Apache's own library judges compatibility.

    While `status` is set, that is the answer to every request. `refused` counts those.
    """

    def __init__(self, login=None, certificate=None):
        self.login, self.status, self.refused = login, None, 0
        self.schemas, self.subjects = [], {}
        self._certificate, self._port = certificate, 0

    def start(self):
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.registry, self._port = self, self._server.server_port
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if self._certificate else 'http'}://127.0.0.1:{self._port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def answer(self, path, body, authorization):
        if self.status:
            self.refused += 1
            return self.status, {"error_code": 100 * self.status + 1, "message": "not now"}
        if self.login and authorization != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return 401, {"error_code": 401, "message": f"Unauthorized: {authorization}"}
        if found := re.fullmatch(r"/schemas/(?:ids|guids)/(.+)", path):
            known = [one for one in self.schemas if found[1] in (str(one["id"]), one["guid"])]
            return (200, known[0]) if known else (404, {"error_code": 40403, "message": "Schema not found"})
        if not (found := re.fullmatch(r"/subjects/([^/]+)(/versions/?(.*))?", path)):
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        subject = urllib.parse.unquote(found[1])
        versions = self.subjects.setdefault(subject, [])
        if body is not None:
            return self._register(subject, versions, body)
        if not versions:
            return 404, {"error_code": 40401, "message": "Subject not found"}
        return 200, versions[-1 if found[3] == "latest" else int(found[3]) - 1]

    def _register(self, subject, versions, body):
        if same := [one for one in versions if one["schema"] == body["schema"]]:
            return 200, same[0]
        is_ours = "Streambin" in body["schema"]
        if versions and is_ours and not reads(body["schema"], versions[-1]["schema"]):
            return 409, {"error_code": 409, "message": "Schema being registered is incompatible"}
        place = {"subject": subject, "version": len(versions) + 1}
        self.schemas.append(body | place | {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4())})
        versions.append(self.schemas[-1])
        return 200, versions[-1]


def reads(reader, writer):
    import avro.compatibility
    import avro.schema

    checker = avro.compatibility.ReaderWriterCompatibilityChecker()
    result = checker.get_compatibility(avro.schema.parse(reader), avro.schema.parse(writer))
    return result.compatibility is avro.compatibility.SchemaCompatibilityType.compatible


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(None)

    def do_POST(self):
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _answer(self, body):
        path = urllib.parse.urlsplit(self.path).path
        status, answer = self.server.registry.answer(path, body, self.headers["Authorization"])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
