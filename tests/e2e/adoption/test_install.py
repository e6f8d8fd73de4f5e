"""What `cmake --install` leaves, used from where it lands."""
import re
import subprocess

import pytest

from lab import BUILD


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


def install(prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install(folder)
    return folder


def test_the_units_verify_and_name_the_installed_files(prefix):
    units = sorted(prefix.glob("lib/systemd/system/*.service"))
    verified = run("systemd-analyze", "verify", "--man=no", *units)
    assert len(units) == 2 and verified.stdout + verified.stderr == ""
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", units[1])
    reload_check = re.search(r"^ExecReload=(.*)", units[1].read_text(), re.M)[1]
    assert f"{prefix}/etc/sallyport/policy.yaml is valid" in run(*reload_check.split()).stdout
    assert f" {prefix}/bin/sallyport-runner " in (prefix / "share/sallyport/apparmor/sallyport-runner").read_text()


def test_installing_again_keeps_the_policy(prefix):
    policy = prefix / "etc/sallyport/policy.yaml"
    edited = policy.read_text() + "# Ours.\n"
    policy.write_text(edited)
    install(prefix)
    assert policy.read_text() == edited


@pytest.mark.parametrize("program, lines", [
    ("sallyport", ["ca init", "--replay AUDIT_LOG", "--drain-time TIME"]),
    ("sallyport-runner", ["job run", "--wall-time TIME"])])
def test_man_pages(prefix, program, lines):
    page = run("man", "--warnings", "-l", prefix / f"share/man/man1/{program}.1.gz")
    assert page.stderr == "" and set(lines) <= {line.strip() for line in page.stdout.splitlines()}


@pytest.mark.parametrize("line, expected", [
    ("sallyport s", "serve suggest"), ("sallyport check --policy p --re", "--resolve --replay"),
    ("sallyport ca ", "init"), ("sallyport import --from s", "smokescreen squid srt"), ("sallyport suggest ", ""),
    ("sallyport-runner job ca", "cancel"), ("sallyport-runner run -- ls --w", "")])
def test_completion(prefix, line, expected):
    script = """. "share/bash-completion/completions/$1"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _sallyport "bin/$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
    assert run("bash", "-c", script, "bash", *line.split(" "), cwd=prefix).stdout.strip() == expected
