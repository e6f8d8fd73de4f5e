"""Everyday tools work in the jail, through the proxy, on both runtimes."""
import io
import zipfile

import pytest

from jailing import python
from lab.wire import response
from repository import publish_repository

CA = "/inputs/ca"


@pytest.fixture
def online(run, authority, dns, origin):
    """Runs a job that may reach ok.example, with the lab's CA as an input."""
    return lambda command, *flags: run(command, "--allow", "ok.example", "--input", f"ca={authority.path}", *flags)


def test_pandas_and_multiprocessing(online, origin):
    origin.route("/data.csv", response(200, b"n\n-1\n-2\n-3\n"))
    result = online(python("""
        import multiprocessing, pandas
        with multiprocessing.Pool(2) as pool:
            print(sum(pool.map(abs, pandas.read_csv("https://ok.example/data.csv").n)))
        """), "--env", f"SSL_CERT_FILE={CA}")
    assert result.text == "6\n"


def test_numpy_with_fewer_processes_than_cores(native):
    result = native(python("import numpy; print((numpy.ones((300, 300)) @ numpy.ones((300, 300)))[0, 0])"),
                    "--processes", "1")
    assert (result.text, result.report["limits_hit"]) == ("300.0\n", [])


def test_curl_and_git(online, origin, tmp_path):
    publish_repository(origin, tmp_path / "repository")
    result = online(f"git -c http.sslCAInfo={CA} clone -q https://ok.example/repo.git && cat repo/README && "
                    f"curl -sS --cacert {CA} https://ok.example/")
    assert result.text == "cloned\nhello"


def test_node(online):
    """Debian's Node predates NODE_USE_ENV_PROXY, so the script does what later versions do when it is set."""
    result = online(["node", "-e", """
        const {fetch, ProxyAgent} = require("/usr/share/nodejs/undici");
        const dispatcher = process.env.NODE_USE_ENV_PROXY && new ProxyAgent(process.env.HTTPS_PROXY);
        fetch("https://ok.example/", {dispatcher}).then(reply => reply.text()).then(console.log).then(process.exit);
        """], "--env", f"NODE_EXTRA_CA_CERTS={CA}", "--env", "NODE_PATH=/usr/share/nodejs")
    assert result.text == "hello\n"


def test_pip_install(online, origin):
    wheel, name = io.BytesIO(), "greeting-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('installed')")
        archive.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        archive.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("greeting-1.0.dist-info/RECORD", "")
    origin.route("/simple/greeting/", response(200, f'<a href="/{name}">{name}</a>'.encode(), Content_Type="text/html"))
    origin.route(f"/{name}", response(200, wheel.getvalue()))
    result = online("/usr/bin/python3 -m venv --without-pip --system-site-packages venv && "
                    f"venv/bin/python -m pip install -q --cert {CA} --index-url https://ok.example/simple greeting && "
                    "venv/bin/python -m greeting")
    assert result.text == "installed\n"
