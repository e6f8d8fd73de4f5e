"""Real clients through SOCKS5 and `sallyport connect`, to real SSH and PostgreSQL servers."""
import hashlib
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import BUILD, PUBLIC, eventually, servers
from lab.forwarder import forwarding

POLICY = f"""version: 1
roles:
  app: {{token_sha256: [{hashlib.sha256(b"token").hexdigest()}], allow: [other.example]}}
  default:
    allow:
      - ok.example
      - {{host: ok.example, ports: [{servers.SSH}, {servers.POSTGRESQL}], protocol: tcp}}
"""
JAVA = """import java.net.*;
class Get { public static void main(String[] hosts) throws Exception {
  for (var host : hosts) try (var socket = new Socket()) {
    socket.connect(InetSocketAddress.createUnresolved(host, 80));
    socket.getOutputStream().write(("GET / HTTP/1.0\\r\\nHost: " + host + "\\r\\n\\r\\n").getBytes());
    System.out.println(new String(socket.getInputStream().readAllBytes()).split("\\r\\n\\r\\n")[1]);
  } catch (SocketException error) { System.out.println(error.getMessage()); } } }"""


@pytest.fixture
def proxy(serve):
    return serve(POLICY, "--listen-socks", "127.0.0.1:0")


@pytest.fixture(scope="module")
def ssh_key(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    with servers.ssh_server(folder):
        yield folder / "key"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


def decisions(proxy, count):
    return [(line.get("protocol"), line["host"], line["reason"]) for line in proxy.audit(count)]


def test_curl(proxy, authority, origin):
    def curl(user, url):
        return run("curl", "-sS", "--cacert", authority.path, url,
                   "-x", f"socks5h://{user}127.0.0.1:{proxy.port_of('socks')}")
    for user, url in [("", "http://ok.example"), ("", "https://ok.example"), ("app:token@", "https://other.example")]:
        assert curl(user, url).stdout == "hello"
    for user in ("", "app:wrong@"):
        assert curl(user, "https://other.example/").returncode == 97, "curl's code for a failed SOCKS handshake"
    assert len(origin.visits) == 3
    eventually(lambda: proxy.metric("sallyport_requests_total", role="app", decision="allow") == 1)


def test_java_which_always_sends_a_user_name(proxy, origin, tmp_path):
    (tmp_path / "Get.java").write_text(JAVA)
    result = run("java", "-XX:TieredStopAtLevel=1", "-DsocksProxyHost=127.0.0.1",
                 f"-DsocksProxyPort={proxy.port_of('socks')}", tmp_path / "Get.java", "ok.example", "other.example")
    assert result.stdout == "hello\nSOCKS: Connection not allowed by ruleset\n", result.stderr
    assert len(origin.visits) == 1 and {line["role"] for line in proxy.audit(3)} == {"default"}


@pytest.mark.parametrize("protocol", [None, "socks5"], ids=["connect", "SOCKS"])
def test_git_over_ssh(proxy, ssh_key, tmp_path, protocol):
    through = (f"nc -X 5 -x 127.0.0.1:{proxy.port_of('socks')} %h %p" if protocol else
               f"{BUILD}/sallyport connect --proxy {proxy.url} %h %p")
    (tmp_path / "config").write_text(f"ProxyCommand {through}\nIdentityFile {ssh_key}\nIdentityAgent none\n"
                                     f"UserKnownHostsFile {tmp_path}/hosts\nStrictHostKeyChecking accept-new\n")

    def git(*words):
        return run("git", "-c", f"core.sshCommand=ssh -F {tmp_path}/config", "-c", "user.name=test",
                   "-c", "user.email=test@ok.example", *words, cwd=tmp_path)

    remote = f"ssh://root@ok.example:{servers.SSH}{tmp_path}/remote"
    (tmp_path / "source").mkdir()
    (tmp_path / "source/data").write_bytes(os.urandom(2_000_000))
    for words in (["init", "--bare", "-b", "main", "remote"], ["init", "source"], ["-C", "source", "add", "."],
                  ["-C", "source", "commit", "-m", "Add"], ["-C", "source", "push", remote, "HEAD:main"],
                  ["clone", remote, "copy"]):
        result = git(*words)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "copy/data").read_bytes() == (tmp_path / "source/data").read_bytes()
    assert decisions(proxy, 2) == [(protocol, "ok.example", None)] * 2

    refused = git("ls-remote", remote.replace("ok.example", "other.example"))
    assert refused.returncode != 0 and ("not allowed" if protocol else "host_not_allowed") in refused.stderr
    assert decisions(proxy, 3)[-1] == (protocol, "other.example", "host_not_allowed")


def test_psql(proxy):
    def psql(port):
        return run("psql", f"host=127.0.0.1 port={port} user=lab dbname=postgres", "-XAtc",
                   "select inet_server_addr(), repeat('x', 1000000)").stdout

    answer = f"{PUBLIC}|{'x' * 1_000_000}\n"
    with servers.postgresql():
        for host, expected in [("ok.example", answer), ("other.example", "")]:
            with forwarding(proxy, host, servers.POSTGRESQL) as (port, _):
                assert psql(port) == expected
        # psql has no SOCKS client of its own, so nc carries its connection.
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
            listener.settimeout(30)
            result = pool.submit(psql, listener.getsockname()[1])
            with listener.accept()[0] as client:
                subprocess.run(["nc", "-X", "5", "-x", f"127.0.0.1:{proxy.port_of('socks')}", "ok.example",
                                str(servers.POSTGRESQL)], stdin=client, stdout=client, check=True, timeout=60)
            assert result.result() == answer
    assert set(decisions(proxy, 3)) == {(None, "ok.example", None), (None, "other.example", "host_not_allowed"),
                                        ("socks5", "ok.example", None)}
