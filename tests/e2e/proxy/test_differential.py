"""For generated request streams, the requests that nginx sees are exactly those that the proxy allowed."""
import json
import random
import socket
import subprocess

import pytest

from lab import eventually
from lab.proxy import allowing
from lab.world import in_world

NGINX = """daemon off; master_process off; pid pid; error_log stderr; events {}
http {
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  log_format seen escape=json '["$request_method", "$host", "$request_uri", "$uri"]';
  access_log seen seen;
  server { listen 81; return 200 "ok"; }
}
"""
FORBIDDEN = "GET /admin HTTP/1.1\r\nHost: internal.example\r\n\r\n"
ODD_FIELDS = ["Transfer-Encoding: identity", "Transfer-Encoding : chunked", "Transfer-Encoding:\tchunked",
              "Transfer-Encoding: xchunked", "Transfer_Encoding: chunked", " Transfer-Encoding: chunked",
              "Transfer-Encoding: chunked\x0b", "A: b\rTransfer-Encoding: chunked", "A: b\nContent-Length: 0",
              "Content-Length: 0", "Content-Length: 00", "Content-Length: 0, 0", "Content_Length: 0",
              "Connection: Content-Length", "Connection: Transfer-Encoding, Host", "Host: internal.example",
              "Connection: Upgrade\r\nUpgrade: h2c", "Expect: 100-continue", "A: \xff"]
ODD_PATHS = ["/admin", "/v1/../admin", "/v1/%2e%2e/admin", "/v1/..%2fadmin", "/v1//a", "/v1/a b", "/v1/a#/../../admin",
             "/v1/%61", "/v1/a?/../../admin", "/v1/\t", "/v1/%"]


def generate(rng, number):
    body = rng.choice(["", "data", FORBIDDEN, "0\r\n\r\n" + FORBIDDEN])
    fields = rng.sample(ODD_FIELDS, rng.choice([0, 0, 1, 1, 2]))
    if rng.random() < 0.5:
        fields.append(f"Content-Length: {len(body)}")
    else:
        fields.append(f"Transfer-Encoding: {rng.choice(['chunked', 'CHUNKED'])}")
        extension = rng.choice(["", "", "", ";a=b", " ", ";a\n"])
        body = (f"{len(body):x}{extension}\r\n{body}\r\n" if body else "") + rng.choice(["0\r\n", "00\r\nA: b\r\n"])
        body += "\r\n"
    rng.shuffle(fields)
    path = rng.choice(ODD_PATHS) if rng.random() < 0.3 else "/v1/a"
    line = f"{rng.choice(['GET', 'POST', 'HEAD', 'PUT'])} http://ok.example:81{path}?{number} HTTP/1.1"
    return "\r\n".join([line, *fields, "", body]).encode("latin-1")


@pytest.fixture
def nginx(tmp_path):
    (tmp_path / "nginx.conf").write_text(NGINX)
    with in_world():
        server = subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    eventually((tmp_path / "pid").exists)
    yield lambda: [json.loads(line) for line in (tmp_path / "seen").read_text("latin-1").splitlines()]
    server.terminate()
    server.wait()


def test_nginx_sees_what_the_proxy_judged(serve, nginx):
    proxy = serve(allowing('{host: "ok.example:81", methods: [GET, HEAD, POST], paths: ["/v1/*"]}'), "--audit-targets")
    rng = random.Random(1)
    for stream in range(600):
        with proxy.connect() as wire:
            wire.send(b"".join(generate(rng, f"{stream}.{count}") for count in range(4)))
            wire.socket.shutdown(socket.SHUT_WR)
            wire.leftovers()
    proxy.stop()
    lines = proxy.audit()
    allowed = sorted([line["method"], line["host"], line["target"]] for line in lines if line["decision"] == "allow")
    eventually(lambda: len(nginx()) >= len(allowed))
    assert sorted(seen[:3] for seen in nginx()) == allowed
    assert all(seen[3].startswith("/v1/") for seen in nginx() if seen[3])
    assert len(allowed) > 300 and len(lines) - len(allowed) > 300
