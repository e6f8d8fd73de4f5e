"""A jailed job uses a credential that it never holds."""
import base64
import errno
import os
import secrets
import socket
import ssl
import subprocess

import pytest

from jailing import python
from lab import PUBLIC
from lab.proxy import basic
from lab.wire import Cut, Wire, request, response
from lab.world import enter
from repository import publish_repository

SECRET = secrets.token_hex(16)
LOGIN = basic("bot", SECRET)
POLICY = """
version: 1
roles:
  default:
    allow:
      - host: ok.example
        methods: [GET]
        paths: ["/v1/invoices/*"]
        query: [limit]
        inject: {header: Authorization, value: "Bearer {secret}", secret: {env: API_TOKEN}}
      - host: git.example
        methods: [GET, POST]
        paths: [/repo.git/info/refs, /repo.git/git-upload-pack]
        inject: {header: Authorization, basic_user: bot, secret: {env: API_TOKEN}}
"""
CLIENT = """
import sys, urllib.error, urllib.request
for method, path in map(str.split, sys.argv[1:]):
    try:
        reply = urllib.request.urlopen(urllib.request.Request("https://ok.example" + path, method=method))
        print(reply.status, reply.headers["Echo"], reply.read().decode())
    except urllib.error.HTTPError as error:
        print(error.code, error.reason.rpartition(" ")[2])
"""


@pytest.fixture
def brokered(authority, dns, origin, tmp_path):
    """Flags and options for a run whose private proxy holds the secret. The API echoes what it is sent."""
    def invoice(head):
        sent = head.get("Authorization")
        return response(200 if sent == f"Bearer {SECRET}" else 401, f"invoice for {sent}".encode(), Echo=sent)

    origin.route("/v1/*", invoice)
    dns.set("git.example", PUBLIC)
    publish_repository(origin, tmp_path / "repository", lambda head: head.get("Authorization") == LOGIN)
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "client.py").write_text(CLIENT)
    flags = ("--policy", "policy.yaml", "--upstream-ca", authority.path, "--input", "client.py=client.py")
    return flags, {"env": os.environ | {"API_TOKEN": SECRET}}


def test_the_secret_works_and_is_nowhere_in_the_jail(run, brokered):
    flags, options = brokered
    # Everything but the host's read-only system goes to standard output, to be searched from outside.
    result = run("""set -e
        /usr/bin/python3 /inputs/client.py 'GET /v1/invoices/7?limit=1'
        GIT_TRACE_CURL=/tmp/trace git clone -q https://git.example/repo.git && cat repo/README
        env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true
        find / \\( -path /usr -o -path /proc -o -path /sys -o -path /etc/ssl -o -path '/etc/java*' \\) -prune -o \\
            -type f -readable -size +0 -exec cat {} +""", *flags, **options)
    assert result.code == 0, result.errors
    invoice, readme, everything = result.stdout.split(b"\n", 2)
    assert invoice.startswith(b"200 Bearer ") and b"invoice for" in invoice and readme == b"cloned"
    assert b"BEGIN CERTIFICATE" in everything and b"git-upload-pack" in everything
    for form in (SECRET.encode(), LOGIN.split()[1].encode(), base64.b64encode(SECRET.encode()), b"PRIVATE KEY"):
        assert form not in result.stdout + result.errors.encode() + str(result.report).encode()


def test_other_operations_never_reach_the_origin(run, brokered, origin):
    flags, options = brokered
    attempts = ["POST /v1/invoices/7", "GET /v1/customers/7", "GET /v1/invoices/7?limit=1&leak=x", "GET /v1/invoices/8",
                "GET /v1/invoices/7"]
    result = run(python(CLIENT, *attempts), *flags, "--only-path", "/v1/invoices/7", "--only-path", "/v1/customers/*",
                 **options)
    assert result.text.splitlines()[:4] == ["403 method_not_allowed", "403 path_not_allowed", "403 query_not_allowed",
                                            "403 path_not_allowed"]
    assert [head.line for head in origin.requests] == ["GET /v1/invoices/7 HTTP/1.1"]


def test_curl_requests_and_node_trust_the_inspection(native, brokered):
    flags, options = brokered
    url = "https://ok.example/v1/invoices/7"
    result = native(f"""curl -sSf -o /dev/null -w '%{{http_code}}\\n' {url}
        /usr/bin/python3 -c 'import requests; print(requests.get("{url}").status_code)'
        NODE_PATH=/usr/share/nodejs node -e 'const {{fetch, ProxyAgent}} = require("undici");
            fetch("{url}", {{dispatcher: new ProxyAgent(process.env.HTTPS_PROXY)}})
                .then(reply => {{ console.log(reply.status); process.exit() }})'""", *flags, **options)
    assert result.text == "200\n" * 3


def test_access_ends_with_the_job(run, brokered, serve, origin, tmp_path):
    """An accomplice on the host keeps the job's network namespace, and an open tunnel in it, past the job's end."""
    subprocess.run([run.program.parent / "sallyport", "ca", "init", tmp_path / "ca"], check=True, capture_output=True)
    serve(POLICY, "--control-socket", tmp_path / "control", "--inspect-ca", tmp_path / "ca", **brokered[1])
    job = run.start("echo up; cat", "--proxy-socket", "control", "--role", "default")
    job.line()
    init = min(job.cgroup.processes() - {job.process.pid})
    with open(f"/proc/{init}/ns/net") as jail, open("/proc/self/ns/net") as home:
        enter(jail)
        early, late = socket.socket(), socket.socket()
        enter(home)
    early.connect(("127.0.0.1", 4750))
    wire = Wire(early).send(request("ok.example:443", "CONNECT", Host="ok.example:443"))
    assert wire.head().status == 200
    wire.start_tls(ssl.create_default_context(cafile=tmp_path / "ca/ca.pem"), "ok.example")
    ask = request("/v1/invoices/7", Host="ok.example")
    assert wire.send(ask).response().status == 200

    assert job.finish().code == 0
    with pytest.raises((Cut, OSError)):
        wire.send(ask).response()
    assert late.connect_ex(("127.0.0.1", 4750)) == errno.ECONNREFUSED and len(origin.requests) == 1
