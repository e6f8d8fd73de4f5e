"""Real clients speak HTTP/2 through an inspected rule to nginx, on a port with HTTP/2 and on one without."""
import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from lab import eventually, servers
from lab.browser import page_text
from lab.inspecting import inspected

PROGRAMS = Path(__file__).parent / "programs"
URLS = [f"https://ok.example:{port}/data/{port}" for port in (servers.NGINX_HTTP2, servers.NGINX_HTTP1)]
DATA = os.urandom(1_000_000).hex()
CURL = """file=$1; shift
for url; do
  curl -fsS $0 -T "$file" "$url" && curl -fsS $0 -o copy -w '%{http_version} ' "$url" && sha256sum <copy | cut -c -64
done"""
PAGE = """<body><script>
  const data = %s, get = new XMLHttpRequest(), put = new XMLHttpRequest();
  put.open("PUT", "/data/" + location.port, false);
  put.send(data);
  get.open("GET", "/data/" + location.port, false);
  get.send();
  const protocol = performance.getEntriesByType("navigation")[0].nextHopProtocol;
  document.body.textContent = `${protocol} ${get.responseText == data}`;
</script>"""


@pytest.fixture
def nginx(tmp_path_factory, authority):
    folder = tmp_path_factory.mktemp("nginx")
    with servers.nginx(folder, authority.issue("ok.example")):
        yield folder


@pytest.fixture
def proxy(serve, ca):
    return serve(inspected("methods: [GET, PUT]"), "--inspect-ca", ca, "--audit-targets")


@pytest.fixture
def run(proxy, ca, tmp_path):
    def run_client(*command):
        (tmp_path / "data").write_text(DATA)
        variables = {"HTTPS_PROXY": proxy.url, "HOME": str(tmp_path), "PATH": os.environ["PATH"],
                     **dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], str(ca / "ca.pem"))}
        result = subprocess.run([*command, "data", *URLS], env=variables, cwd=tmp_path, capture_output=True, text=True,
                                timeout=200)
        assert result.returncode == 0, result.stderr
        return result.stdout
    return run_client


def printed(protocol):
    return f"{protocol} {hashlib.sha256(DATA.encode()).hexdigest()}\n" * len(URLS)


def check_both_sides(proxy, nginx, client_protocol, ports):
    """nginx got an upload and a download on each port, in that port's protocol, and the proxy logged them."""
    def served():
        return [line for line in (nginx / "access").read_text().splitlines() if "/data/" in line]

    def audited():
        return [line for line in proxy.requests() if line["target"].startswith("/data/")]
    eventually(lambda: len(served()) == len(audited()) == 2 * len(ports))
    assert served() == [f"{method} /data/{port} HTTP/{'2.0' if port == servers.NGINX_HTTP2 else '1.1'}"
                        for port in ports for method in ("PUT", "GET")]
    assert {(line.get("protocol"), line["reason"]) for line in audited()} == {(client_protocol, None)}


@pytest.mark.parametrize("command, its_name, protocol", [
    (["sh", "-c", CURL, "--http2"], "2", "h2"),
    (["sh", "-c", CURL, "--http1.1"], "1.1", None),
    (["/usr/bin/python3", PROGRAMS / "put_and_get.py"], "HTTP/2", "h2"),
    (["node", PROGRAMS / "put_and_get.js"], "h2", "h2"),
    # Debian's Go comes with its standard library compiled.
    (["/usr/bin/go", "run", PROGRAMS / "put_and_get.go"], "HTTP/2.0", "h2"),
], ids=["curl", "curl with HTTP/1.1", "httpx", "Node", "Go"])
def test_clients(proxy, nginx, run, command, its_name, protocol):
    assert run(*command) == printed(its_name)
    check_both_sides(proxy, nginx, protocol, [servers.NGINX_HTTP2, servers.NGINX_HTTP1])


def test_java(proxy, nginx, run, ca, tmp_path):
    subprocess.run(["keytool", "-importcert", "-noprompt", "-file", ca / "ca.pem", "-keystore", tmp_path / "store",
                    "-storepass", "changeit"], check=True, capture_output=True)
    assert run("java", "-Djavax.net.ssl.trustStore=store", "-Djavax.net.ssl.trustStorePassword=changeit",
               "-Dhttps.proxyHost=127.0.0.1", f"-Dhttps.proxyPort={proxy.port}", "-XX:TieredStopAtLevel=1",
               PROGRAMS / "PutAndGet.java") == printed("HTTP_2")
    check_both_sides(proxy, nginx, "h2", [servers.NGINX_HTTP2, servers.NGINX_HTTP1])


@pytest.mark.parametrize("port", [servers.NGINX_HTTP2, servers.NGINX_HTTP1], ids=["to HTTP/2", "to HTTP/1.1"])
def test_chromium(proxy, nginx, ca, tmp_path, port):
    (nginx / "site/index.html").write_text(PAGE % json.dumps(DATA))
    assert page_text(tmp_path, proxy, ca / "ca.pem", f"https://ok.example:{port}/") == "h2 true"
    check_both_sides(proxy, nginx, "h2", [port])
