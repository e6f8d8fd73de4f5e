"""`suggest`, `check --replay` and the warnings of `check`."""
import json

import pytest
import yaml

from lab import PRIVATE, PUBLIC
from lab.proxy import allowing, sallyport
from lab.wire import response


@pytest.fixture
def check(tmp_path):
    def run(policy, *flags, **options):
        (tmp_path / "p.yaml").write_text(policy)
        return sallyport("check", "--policy", "p.yaml", *flags, cwd=tmp_path, **options)
    return run


def line(**fields):
    return json.dumps({"role": "default", "method": "GET", "host": "ok.example", "port": 443, "address": PUBLIC,
                       "decision": "allow", "reason": None, **fields}) + "\n"


def wanted(**fields):
    return line(**{"decision": "would_deny", "reason": "host_not_allowed", **fields})


def rules_of(suggestion):
    return yaml.safe_load(suggestion)["roles"]["default"]["allow"]


def test_from_report_mode_to_enforcement(serve, dns, origin, check):
    dns.set("*", PUBLIC)
    origin.route("/moved", response(302, Location="http://moved.example/"))
    origin.route("/inward", response(302, Location="http://internal.example/"))
    old = allowing("ok.example", '"*.docs.example"', "{host: old.example, expires: 2020-01-01}",
                   role="mode: report, redirects: follow", top="deny: [paste.example]")
    proxy = serve(old)
    urls = ["ok.example/moved", "ok.example/inward", "other.example/", "other.example/", "a.docs.example/",
            "a.docs.example:8080/", "old.example/", "paste.example/", "internal.example/", PRIVATE + "/"]
    for url in urls:
        proxy.get("http://" + url)
    with proxy.tunnel("ok.example:22") as wire:
        wire.send("SSH-2.0-test\r\n")
    proxy.audit(len(urls) + 1)

    same = check(old, "--replay", proxy.audit_path)
    assert same.returncode == 0 and same.stdout.startswith("Changed: 0. Unchanged: 11. Undecided: 0."), same.stdout

    suggestion = sallyport("suggest", proxy.audit_path).stdout
    assert rules_of(suggestion) == ["other.example", "a.docs.example:80", "a.docs.example:8080", "moved.example",
                                    "ok.example:22", "ok.example:80"]
    for comment in ["other.example  # 2 requests", "# expired: old.example, 1 request", "'protocol: tcp'",
                    f"# refused: {PRIVATE}, 1 request: reserved_address", "# refused: paste.example"]:
        assert comment in suggestion

    new = allowing("ok.example", *rules_of(suggestion), role="redirects: follow", top="deny: [paste.example]")
    result = check(new, "--replay", proxy.audit_path, "--json")
    *changes, totals = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 1 and totals == {"changed": 6, "unchanged": 5, "undecided": 0, "other": 0}
    assert [change["host"] for change in changes if change["after"]["decision"] == "deny"] == ["old.example"]


@pytest.mark.parametrize("log", [
    wanted(host=PRIVATE), wanted(host="::ffff:a01:203"), wanted(host="64:ff9b::a01:203"), wanted(host="0x7f.1"),
    wanted() + line(decision="deny", reason="reserved_address", address=PRIVATE),
    line(decision="deny", reason="host_not_allowed")])
def test_what_must_not_become_a_rule_is_a_comment(log):
    suggestion = sallyport("suggest", "-", input=log).stdout
    assert rules_of(suggestion) == [] and ("# not suggested: " in suggestion or "# refused: " in suggestion)


def test_hostile_text_stays_text(check):
    hostile = 'x\n      - "*"\u2028\x1b[2J'
    log = "".join([wanted(host="null"), wanted(host="-"), wanted(host="2a00:22::44", port=8443), wanted(host="*"),
                   wanted(host=hostile), wanted(role=hostile), wanted(rule=hostile, method=hostile),
                   wanted(host="ssh.example", port=22, reason="protocol_not_allowed")])
    result = sallyport("suggest", "-", input=log)
    assert rules_of(result.stdout) == ["-", "[2a00:22::44]:8443", "null", "ok.example:443",
                                       {"host": "ssh.example:22", "protocol": "tcp"}]
    assert "-:4: this is not an audit line" in result.stderr and "in all: 3" in result.stderr
    replayed = check(result.stdout, "--replay", "-", input=log)
    assert "Changed: 5." in replayed.stdout
    assert "\x1b" not in result.stdout + result.stderr + replayed.stdout


def test_a_log_as_people_collect_it():
    clean = sallyport("suggest", "-", input=wanted() * 2)
    messy = sallyport("suggest", "-", input=f"\ufeff{wanted()[:-1]}\r\n\nready\nproxy-1  | {wanted()}{wanted()[:40]}")
    assert messy.stdout == clean.stdout and "in all: 2" in messy.stderr


@pytest.mark.parametrize("log, cause", [("time,host\n", "nor is any other"), ("x" * 5_000_000, "limit of 4MiB")],
                         ids=["csv", "long"])
def test_a_file_that_is_no_log(log, cause):
    result = sallyport("suggest", "-", input=log)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


INJECT = '{host: "ok.example:8443", inject: {value: "{secret}", secret: {env: KEY}}}'


@pytest.mark.parametrize("policy, log, code, expected", [
    (allowing(), line(), 1, "allow -> deny (host_not_allowed)"),
    (allowing("ok.example"), line(role="gone"), 1, "-> deny (auth_required)"),
    (allowing("ok.example", top="deny: [11.22.0.0/16]"), line(), 1, "-> deny (address_denied) by p.yaml:2"),
    (allowing("{host: ok.example, expires: 2030-01-01}"), line(), 1, "-> deny (rule_expired)"),
    (allowing("ok.example"), line(decision="deny", reason="host_not_allowed", address=None), 0,
     "-> allow by p.yaml:4, if its addresses pass"),
    (allowing("ok.example"), line(redirects=[{"host": "b.example", "port": 80}]), 1, "-> deny (redirect_denied)"),
    (allowing("{host: ok.example, paths: [/a]}"), line(target="/b"), 1, "-> deny (path_not_allowed)"),
    (allowing("{host: ok.example, paths: [/a]}"), line(), 0, "undecided: the rule looks at paths"),
    (allowing("{host: ok.example, paths: [/]}"), line(), 0, "undecided: the rule looks at paths"),
    (allowing("{host: ok.example, methods: [GET]}"), line(method="CONNECT", bytes_up=9), 0, "undecided: the tunnel"),
    (allowing(INJECT), line(port=8443), 0, "undecided: the rule needs https"),
    (allowing(), line(decision="error", reason="connect_failed"), 1, "error (connect_failed) -> deny"),
    (allowing("ok.example"), line(decision="deny", reason="rate_limited", rule="p:1"), 0, "than a rule: 1."),
    (allowing(), line(role=None, decision="deny", reason="auth_required"), 0, "than a rule: 1.")])
def test_replay(check, policy, log, code, expected):
    result = check(policy, "--replay", "-", "--at", "2031-01-01", input=log)
    assert result.returncode == code and expected in result.stdout, result.stdout


def test_strict_replay_fails_on_what_it_cannot_judge(check):
    assert check(allowing("{host: ok.example, paths: [/a]}"), "--replay", "-", "--strict", input=line()).returncode == 2


LIST = "lists: {docs: [a.example]}"


@pytest.mark.parametrize("policy, warning", [
    (allowing("{host: a.example, expires: 2030-05-31}"), "p.yaml:4: this rule expired after 2030-05-31"),
    (allowing("{host: a.example, expires: 2030-06-01}"), "expires soon"),
    (allowing("{list: docs, expires: 2030-06-15}", top=LIST), "p.yaml:4: this rule expires soon"),
    (allowing("{host: a.example, expires: 2030-06-16}"), None),
    (allowing("x.a.example", top="deny: ['*.a.example']"), "shadowed by the deny entry at p.yaml:2"),
    (allowing(PUBLIC, top="deny: [11.22.0.0/16]"), "shadowed by the deny entry"),
    (allowing("a.example", top="deny: ['*.a.example']"), None),
    (allowing("'*.a.example'", top="deny: [a.example, x.a.example]"), None),
    (allowing("a.example", "{host: 'a.example:443', limits: {connections: 1}}"), "shadowed by the one at"),
    (allowing("{list: docs}", "a.example", top=LIST), "shadowed by the one at p.yaml:2"),
    (allowing("{host: a.example, methods: [GET]}", "{host: a.example, methods: [GET], paths: [/a]}"), "shadowed"),
    (allowing("{host: a.example, methods: [GET]}", "{host: a.example, methods: [PUT]}"), None),
    (allowing("a.example", "{list: docs}", top=LIST), None),
    (allowing("a.example", "a.example:8443", "{host: a.example, protocol: tcp}"), None),
    (allowing("{host: a.example, expires: 2040-01-01}", "a.example"), None),
    (allowing("'*.co.uk'"), "'*.co.uk' covers a public suffix"),
    (allowing("'*.com'"), "covers a public suffix"),
    (allowing("'*.github.io'"), "covers shared hosting"),
    (allowing("'*.amazonaws.com'"), "covers shared hosting"),
    (allowing("'*.example.co.uk'", "'*.team.github.io'", "'*.internal'", "'*'"), None)])
def test_warnings(check, policy, warning):
    result = check(policy, "--strict", "--at", "2030-06-01")
    if warning:
        assert result.returncode == 2 and warning in result.stderr, result.stderr
    else:
        assert (result.returncode, result.stderr) == (0, "")
