"""`env build`, `env verify`, and jobs on what they made."""
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from lab.wire import response
from serving import ending, runner, sha256, writing

DEBIAN = Path("/usr/share/python-wheels")
NOTE = writing(notes_csv="note\nhello\n")


def pin(path):
    name, version = path.name.removesuffix(".tar.gz").split("-")[:2]
    return f"{name}=={version} \\\r\n    --hash=sha256:{sha256(path.read_bytes())}  # pinned\r\n"


def build(folder, requirements, *source):
    (folder / "requirements.txt").write_text(requirements)
    return runner("env", "build", "--name", "tools", "--requirements", folder / "requirements.txt",
                  "--catalogue", folder / "catalogue", *source)


def make_wheel(folder):
    path = folder / "wheels/tiny-1.0-py3-none-any.whl"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tiny.py", "ANSWER = 42\n")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return path


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path)


def test_a_job_runs_on_debians_wheels(site):
    wheels = [*DEBIAN.glob("pip-*.whl"), *DEBIAN.glob("setuptools-*.whl")]
    built = build(site.folder, "\ufeff" + "".join(map(pin, wheels)), "--wheels", DEBIAN)
    assert built.returncode == 0 and len(wheels) == 2, built.stderr
    digest = built.stdout.strip()
    listed = runner("env", "list", "--catalogue", site.folder / "catalogue").stdout.split()
    assert listed == [digest, "tools", *(wheel.name.split("-py3")[0] for wheel in wheels)]
    site.simplify(environment=digest)
    record = site.run("import setuptools, pip\nassert setuptools.__file__.startswith('/environment/')\n" + NOTE)
    assert (record["state"], record["configuration"]["environment"]) == ("released", digest)


def test_an_environment_from_the_proxy_serves_until_it_is_tampered_with(site, wheel, dns, origin):
    origin.route("/simple/tiny/", response(200, f'<a href="/{wheel.name}">x</a>'.encode(), Content_Type="text/html"))
    origin.route(f"/{wheel.name}", response(200, wheel.read_bytes()))
    built = build(site.folder, pin(wheel), "--allow", "ok.example", "--index-url", "https://ok.example/simple",
                  "--index-ca", origin.authority.path)
    assert built.returncode == 0, built.stderr
    digest, catalogue = built.stdout.strip(), ["--catalogue", site.folder / "catalogue"]
    shown = runner("run", "--environment", "tools", *catalogue, "--", "sh", "-c",
                   "python3 -c 'import tiny; print(tiny.ANSWER)'; touch /environment/x")
    assert shown.stdout == "42\n" and "Read-only" in shown.stderr

    site.simplify(environment=digest)
    server = site.serve()
    record = server.run("import os, tiny, yaml.parser")  # The host has the last.
    assert ending(record) == ("rejected", "missing_package") and "has no yaml," in record["message"]

    packages = site.folder / "catalogue" / digest / "packages"
    for name, tamper, undo in [
        ("tiny.py", lambda path: path.write_text("ANSWER = 43\n"), lambda path: path.write_text("ANSWER = 42\n")),
        ("evil.pth", lambda path: path.write_text("import os"), Path.unlink),
        ("link", lambda path: path.symlink_to("/etc"), Path.unlink),
        ("tiny-1.0.dist-info/WHEEL", Path.unlink, lambda path: None),
    ]:
        assert runner("env", "verify", *catalogue).stdout == f"pass  {digest}\n"
        tamper(packages / name)
        verified = runner("env", "verify", "tools", *catalogue)
        assert verified.returncode == 1 and name in verified.stdout
        assert server.post(site.request(NOTE)).refusal == (503, "environment_mismatch")
        undo(packages / name)
    assert server.metrics()['sallyport_runner_qualified{profile="job@1"}'] == 0
    assert runner("run", "--environment", digest, *catalogue, "--", "true").returncode == 125

    assert build(site.folder, pin(wheel), "--wheels", wheel.parent).stdout == built.stdout
    assert server.run("import tiny\n" + NOTE)["state"] == "released" and len(origin.requests) == 2


def test_a_wrong_hash_or_a_source_package_builds_nothing(tmp_path, wheel):
    wrong = build(tmp_path, f"tiny==1.0 --hash=sha256:{'0' * 64}", "--wheels", wheel.parent)
    assert wrong.returncode == 2 and "DO NOT MATCH THE HASHES" in wrong.stderr
    source = wheel.parent / "built-1.0.tar.gz"
    with tarfile.open(source, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("built-1.0/setup.py"), io.BytesIO())
    refused = build(tmp_path, pin(source), "--wheels", wheel.parent)
    assert refused.returncode == 2 and "No matching distribution found for built" in refused.stderr
    assert runner("env", "list", "--catalogue", tmp_path / "catalogue").stdout == ""
