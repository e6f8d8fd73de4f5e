"""Real clients, configured only by their usual variables."""
import functools
import hashlib
import os
import subprocess

import pytest

from lab import eventually
from lab.proxy import allowing
from lab.wire import response

PYTHON = "/usr/bin/python3"
NODE = """const {fetch, ProxyAgent} = require("undici"), proxy = new URL(process.env.HTTP_PROXY);
const token = "Basic " + btoa(proxy.username + ":" + proxy.password);
fetch(process.argv[1], {dispatcher: new ProxyAgent({uri: proxy.origin, token})})
  .then(async r => { process.stdout.write(r.ok ? await r.text() : r.statusText); process.exit(r.ok ? 0 : 1); })"""
JAVA = """import java.net.*; import java.net.http.*;
class Get { public static void main(String[] a) throws Exception {
  var proxy = ProxySelector.of(new InetSocketAddress("127.0.0.1", Integer.parseInt(a[0])));
  System.out.print(HttpClient.newBuilder().proxy(proxy).build()
      .send(HttpRequest.newBuilder(URI.create(a[1])).build(), HttpResponse.BodyHandlers.ofString()).body()); } }"""
CLIENTS = {
    "curl": ["curl", "-sSL", "--fail-with-body"],
    "wget": ["wget", "-qO-"],
    "urllib": [PYTHON, "-c", "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode(), end='')"],
    "requests": [PYTHON, "-c", "import sys, requests; r = requests.get(sys.argv[1]); r.raise_for_status(); "
                               "print(r.text, end='')"],
    "undici": ["node", "-e", NODE],
}
TOKEN = f"token_sha256: [{hashlib.sha256(b'token').hexdigest()}]"


def run(proxy, trusted, *command):
    url = proxy.url.replace("//", "//default:token@")
    variables = {**dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], url),
                 **dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
                                  "GIT_SSL_CAINFO"], str(trusted)),
                 "NODE_PATH": "/usr/share/nodejs", "PATH": os.environ["PATH"]}
    if command[0] == "wget":
        command = (*command, f"--ca-certificate={trusted}")
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("client", CLIENTS)
def test_clients(serve, authority, ca, origin, client):
    proxy = serve(allowing("ok.example", "internal.example", "{host: other.example, inspect: true}", role=TOKEN),
                  "--inspect-ca", ca)
    origin.route("/moved", response(302, Location="/"))
    for url, trusted in [("http://ok.example/moved", authority.path), ("https://ok.example/", authority.path),
                         ("https://other.example/moved", ca / "ca.pem")]:
        result = run(proxy, trusted, *CLIENTS[client], url)
        assert (result.returncode, result.stdout) == (0, "hello"), result.stderr
    seen = len(origin.visits)
    for url in ("http://internal.example/", "https://internal.example/"):
        result = run(proxy, authority.path, *CLIENTS[client], url)
        assert result.returncode != 0
        assert client not in ("urllib", "requests") or "Blocked by Sallyport: reserved_address" in result.stderr
    assert len(origin.visits) == seen
    eventually(lambda: proxy.metric("sallyport_requests_total", reason="reserved_address") >= 2)


def test_java_accepts_an_inspected_connection(serve, ca, tmp_path):
    proxy = serve(allowing("{host: ok.example, inspect: true}"), "--inspect-ca", ca)
    store, source = tmp_path / "trusted.p12", tmp_path / "Get.java"
    source.write_text(JAVA)
    subprocess.run(["keytool", "-importcert", "-noprompt", "-file", ca / "ca.pem", "-keystore", store, "-storepass",
                    "changeit"], check=True, capture_output=True)
    result = run(proxy, "", "java", "-XX:TieredStopAtLevel=1", f"-Djavax.net.ssl.trustStore={store}",
                 "-Djavax.net.ssl.trustStorePassword=changeit", source, str(proxy.port), "https://ok.example/")
    assert result.stdout == "hello", result.stderr


def git_backend(repository, seen):
    """Git's smart HTTP protocol."""
    upload = functools.partial(subprocess.check_output, input=seen.body)
    command = ["git", "upload-pack", "--stateless-rpc", repository]
    if seen.method == "POST":
        return response(200, upload(command), Content_Type="application/x-git-upload-pack-result")
    return response(200, b"001e# service=git-upload-pack\n0000" + upload([*command, "--advertise-refs"]),
                    Content_Type="application/x-git-upload-pack-advertisement")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_git_clone(serve, authority, origin, tmp_path, scheme):
    source = tmp_path / "source"
    subprocess.run(["git", "init", "-q", source], check=True)
    (source / "data").write_bytes(os.urandom(300_000))
    for command in (["add", "."], ["-c", "user.name=test", "-c", "user.email=test@ok.example", "commit", "-qm", "Add"]):
        subprocess.run(["git", "-C", source, *command], check=True)
    origin.route("/repo/*", functools.partial(git_backend, source))
    proxy = serve(f"version: 1\nroles: {{builder: {{{TOKEN}, allow: [ok.example]}}}}")
    # With no default role, git has to answer the challenge.
    result = run(proxy, authority.path, "git", "-c", f"http.proxy={proxy.url.replace('//', '//builder:token@')}",
                 "clone", f"{scheme}://ok.example/repo", tmp_path / "copy")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "copy/data").read_bytes() == (source / "data").read_bytes()
