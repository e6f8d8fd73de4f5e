"""check, fetch and token."""
import base64
import gzip
import json
import os
import pty
import re
import subprocess

import pytest

from lab import BUILD, PUBLIC
from lab.proxy import basic, sallyport
from lab.wire import response

POLICY = """version: 1
roles:
  default:
    limits: {response_bytes: 1kB}
    allow:
      - ok.example
      - {host: vpn.example, expires: 2999-01-01}
  trial: {mode: report}
"""


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "p.yaml").write_text(POLICY)
    return tmp_path / "p.yaml"


def test_check_explains(policy, dns):
    dns.set("vpn.example", "198.18.0.7")
    allowed = sallyport("check", "--policy", policy, "https://ok.example/")
    assert allowed.returncode == 0 and f"{policy}:6" in allowed.stdout and PUBLIC in allowed.stdout
    refused = sallyport("check", "--policy", policy, "http://vpn.example/", "http://other.example:81/\x1b[2J")
    assert refused.returncode == 1 and "\x1b" not in refused.stdout
    assert "allow_addresses" in refused.stdout and "198.18.0.7" in refused.stdout
    assert re.search("add .other.example:81. to the allow list of role default", refused.stdout)
    assert dns.asked("other.example") == 0


@pytest.mark.parametrize("arguments, code, decision, reason", [
    (["--no-dns", "http://ok.example"], 0, "allow", None),
    (["--resolve", "OK.example=11.1.1.1,10.0.0.1", "http://ok.example"], 1, "deny", "reserved_address"),
    (["--no-dns", "--at", "2999-01-02", "http://vpn.example"], 1, "deny", "rule_expired"),
    (["--no-dns", "--role", "trial", "http://ok.example"], 0, "would_deny", "host_not_allowed"),
    (["http://[bad"], 1, "deny", "bad_request"),
    (["gopher://ok.example"], 1, "deny", "unsupported_scheme"),
])
def test_check_as_json(policy, dns, arguments, code, decision, reason):
    result = sallyport("check", "--json", "--policy", policy, *arguments)
    line = json.loads(result.stdout)
    assert (result.returncode, line["decision"], line["reason"]) == (code, decision, reason)
    assert {"host", "port", "rule"} <= set(line) and line["limits"]["connect_time"] == 10
    assert dns.queries == []


def test_check_validates(policy, tmp_path):
    assert sallyport("check", "--policy", policy).returncode == 0
    assert sallyport("check", "--policy", policy, "--role", "nobody", "http://ok.example").returncode == 2
    (tmp_path / "q.yaml").write_text("version: 1\nroles: {b: {redirects: follow, allow: [a.example]}}\n")
    assert "q.yaml:2" in sallyport("check", "--policy", tmp_path).stderr
    assert sallyport("check", "--policy", tmp_path, "--strict").returncode == 2
    policy.write_text(POLICY + "tests: [{url: 'http://ok.example', expect: deny}]\n")
    result = sallyport("check", "--policy", policy)
    assert result.returncode == 2 and "p.yaml:9:" in result.stderr


@pytest.mark.parametrize("text, cause", [
    ("#" * (33 << 20), "larger than"),
    ("version: 1\ndeny: " + "[" * 100_000, "nest"),
    ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)), "aliases"),
], ids=["size", "depth", "aliases"])
def test_a_policy_past_a_limit_is_refused(policy, text, cause):
    policy.write_text(text)
    result = sallyport("check", "--policy", policy)
    assert result.returncode == 2 and cause in result.stderr


def test_a_new_token_opens_its_role(serve):
    token, line = sallyport("token").stdout.splitlines()
    proxy = serve(f"version: 1\nroles:\n  app:\n    {line}\n    allow: [ok.example]\n")
    assert proxy.get("http://ok.example/", Proxy_Authorization=basic("app", token.split()[1])).status == 200


@pytest.fixture
def fetch(authority, dns, origin):
    def run(*arguments):
        result = sallyport("fetch", "--json", "--upstream-ca", authority.path, *arguments)
        return result.returncode, json.loads(result.stdout)
    return run


def test_fetch_follows_and_decodes(fetch, origin):
    origin.route("/", response(301, Location="https://other.example/page"))
    origin.route("/page", response(200, gzip.compress("caf\u00e9".encode()), Content_Encoding="gzip",
                                   Content_Type="text/plain"))
    assert fetch("http://ok.example") == (0, dict(
        url="http://ok.example", decision="allow", reason=None, final_url="https://other.example/page",
        hops=[dict(status=301, url="https://other.example/page")], status=200, content_type="text/plain",
        untrusted=True, complete=True, body_encoding="utf-8", body="caf\u00e9"))
    origin.route("/", response(404, b"\xff\0"))
    code, result = fetch("http://ok.example")
    assert (code, result["status"], base64.b64decode(result["body"])) == (0, 404, b"\xff\0")


@pytest.mark.parametrize("reply, flags, code, reason", [
    (response(302, Location="https://internal.example/"), [], 1, "redirect_denied"),
    (response(302, Location="/"), [], 1, "too_many_redirects"),
    (response(200, bytes(2_000_001)), [], 1, "response_too_large"),
    (response(200, gzip.compress(bytes(2_000_001)), Content_Encoding="gzip"), [], 1, "response_too_large"),
    (response(200, b"abc"), ["--max-bytes", "2"], 1, "response_too_large"),
    (response(200, gzip.compress(b"abc")[:-9], Content_Encoding="gzip"), [], 3, "bad_response"),
    (b"HTTP/1.1 200 OK\r\n\r\n", ["--max-time", "300ms"], 3, "timeout"),
], ids=range(7))
def test_fetch_refuses_or_fails(fetch, origin, reply, flags, code, reason):
    origin.route("/", reply)
    result = fetch(*flags, "https://ok.example/")
    assert (result[0], result[1]["reason"]) == (code, reason)
    assert "body" not in result[1] and "10.1.2.3" not in str(result)
    assert {visit.address for visit in origin.visits} == {PUBLIC}


def test_fetch_keeps_to_the_lower_limit(fetch, policy, origin):
    origin.route("/large", response(200, bytes(1001)))
    assert fetch("--policy", policy, "http://ok.example/large")[1]["reason"] == "response_too_large"
    assert fetch("--policy", policy, "http://other.example/")[1]["reason"] == "host_not_allowed"
    origin.route("/*", lambda seen: response(302, Location=seen.target + "a") if len(seen.target) < 6 else response())
    assert len(fetch("--max-redirects", "5", "http://ok.example/")[1]["hops"]) == 5


def test_fetch_sends_no_escape_sequence_to_a_terminal(dns, origin):
    origin.route("/", response(200, b"a\x1b[2J\tb\r\n"))
    assert sallyport("fetch", "http://ok.example/").stdout == "a\x1b[2J\tb\n"
    ours, theirs = pty.openpty()
    subprocess.run([BUILD / "sallyport", "fetch", "http://ok.example/"], stdout=theirs, check=True)
    assert os.read(ours, 100) == b"a\\x1b[2J\tb\r\n"
