"""The TLS listener with client certificates, and a parent proxy."""
import socket
import subprocess

import pytest

from lab import PRIVATE, PUBLIC, PUBLIC_2
from lab.pki import Authority
from lab.proxy import allowing, basic
from lab.wire import Wire, request, response

ROLES = """version: 1
roles:
  by_name: {client_certificates: [billing], allow: [ok.example, {host: other.example, inspect: true}]}
  by_uri: {client_certificates: ["spiffe://corp.example/app"], allow: [ok.example]}
  default: {allow: [other.example]}
"""


@pytest.fixture
def clients(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def proxy(serve, authority, clients, ca):
    own = authority.issue("proxy.example")
    (clients.folder / "crl.pem").write_bytes(clients.revocation_list())
    proxy = serve(ROLES, "--listen-tls", "127.0.0.1:0", "--tls-cert", own, "--tls-key", own, "--inspect-ca", ca,
                  "--client-ca", clients.path, "--client-crl", clients.folder / "crl.pem", "--workers", 1)

    def connect(certificate=None):
        context = authority.client_context()
        if certificate:
            context.load_cert_chain(certificate)
        return Wire(socket.create_connection(("127.0.0.1", proxy.port_of("tls")))).start_tls(context, "proxy.example")
    proxy.connect_as = connect
    return proxy


def test_a_certificate_decides_the_role(proxy, clients, authority, origin):
    cases = [(clients.issue("billing"), 200), (clients.issue("billing", "spiffe://corp.example/app"), 200),
             (clients.issue("stranger"), 407), (None, 403)]
    for certificate, status in cases:
        assert proxy.connect_as(certificate).send(request("http://ok.example/")).response().status == status
    assert [line["role"] for line in proxy.audit(4)] == ["by_name", "by_uri", None, "default"]
    assert proxy.connect_as(authority.issue("billing")).leftovers() == b""
    assert proxy.audit(5)[4]["reason"] == "tls_failed"


def test_tls_inside_tls(proxy, clients, authority, ca, origin):
    origin.route("/", response(200, b"x" * 3_000_000))
    for host, trusted in (("ok.example", authority.path), ("other.example", ca / "ca.pem")):
        assert subprocess.check_output([
            "curl", "-sS", "-x", f"https://proxy.example:{proxy.port_of('tls')}", "--proxy-cacert", authority.path,
            "--resolve", f"proxy.example:{proxy.port_of('tls')}:127.0.0.1", "--proxy-cert", clients.issue("billing"),
            "--cacert", trusted, f"https://{host}/"]) == b"x" * 3_000_000


def test_revoking_a_certificate_closes_its_connections(proxy, clients):
    revoked, kept = clients.issue("billing"), clients.issue("billing")
    wires = [proxy.connect_as(certificate) for certificate in (revoked, kept)]
    for wire in wires:
        assert wire.send(request("http://ok.example/")).response().status == 200
    (clients.folder / "crl.pem").write_bytes(clients.revocation_list(revoked))
    proxy.reload()
    assert wires[0].leftovers() == proxy.connect_as(revoked).leftovers() == b""
    assert wires[1].send(request("http://ok.example/")).response().status == 200


def test_a_parent_on_a_private_address_is_asked_for_the_pinned_address(serve, dns, origin, authority):
    def parent(wire, head):
        if head.target.startswith(PUBLIC_2):
            return wire.send(response(403))
        wire.send("HTTP/1.1 200 OK\r\n\r\n")
        if head.target.endswith(":443"):
            wire.socket = authority.server_context("ok.example").wrap_socket(wire.socket, server_side=True)
        return True
    origin.route("11.*", parent, raw=True)
    dns.set("ok.example", PUBLIC_2, PUBLIC)
    proxy = serve(allowing('"*"', "10.9.9.9"), "--upstream-proxy", "http://user:p%40ss@internal.example:8080/",
                  "--upstream-bypass", "10.9.0.0/16")

    assert proxy.get("http://ok.example/").body == proxy.get("https://ok.example/").body == b"hello"
    wire = proxy.tunnel("ok.example:443").start_tls(authority.client_context(), "ok.example")
    assert wire.send(request("/", Host="ok.example")).response().body == b"hello"
    assert proxy.get("http://other.example/").refusal == (502, "connect_failed")
    assert proxy.get("http://internal.example/").refusal == (403, "reserved_address")
    assert {(visit.address, visit.port) for visit in origin.visits} == {(PRIVATE, 8080)}
    for seen in origin.requests:
        assert seen.get("Proxy-Authorization") == (basic("user", "p@ss") if seen.method == "CONNECT" else None)
    assert proxy.get("http://10.9.9.9/").body == b"hello" and origin.visits[-1].address == "10.9.9.9"
    assert proxy.audit()[0]["address"] == PUBLIC
