"""Files on their way into and out of a jail."""
import os
import socket
import stat
import subprocess
import sysconfig

import pytest

from jailing import python


def test_private_inputs_are_readable_and_read_only(run, tmp_path):
    (tmp_path / "folder").mkdir(0o700)
    files = [tmp_path / "a file, with=signs", tmp_path / "folder/inner"]
    for file in files:
        file.write_text("data\n")
        file.chmod(0o600)
    result = run("cat /inputs/one /inputs/two/inner; for file in one two/inner two/new; do "
                 "(echo x >>/inputs/$file || rm /inputs/$file || chmod 777 /inputs/$file) 2>/dev/null || echo no; done",
                 "--input", f"one={files[0]}", "--input", "two=folder")
    assert result.text == "data\ndata\nno\nno\nno\n"
    assert [file.read_text() for file in files] == ["data\n"] * 2


def test_a_project_runs_with_its_virtualenv(run, tmp_path):
    venv, project = tmp_path / "venv", tmp_path / "project"
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", venv], check=True)
    (venv / f"lib/python{sysconfig.get_python_version()}/site-packages/greeting.py").write_text("print('hello')")
    (project / "src").mkdir(parents=True)
    (project / "src/main.py").write_text(f"#!{venv}/bin/python\nimport greeting\nopen('made', 'w')")
    (project / "src/main.py").chmod(0o700)
    (project / "start").symlink_to("src/main.py")
    assert run(["./start"], "--copy", "project", "--read", "venv/").text == "hello\n"
    assert not (project / "made").exists()


def test_links_in_a_project_do_not_lead_to_the_host(run, tmp_path):
    (tmp_path / "secret").write_text("marker")
    (tmp_path / "project").mkdir()
    (tmp_path / "project/link").symlink_to(tmp_path / "secret")
    result = run(f"cat link {tmp_path}/project/link", "--copy", "project", "--read", "project")
    assert (result.code, result.stdout, result.errors.count("No such file")) == (1, b"", 2)


def test_a_hosts_socket_or_fifo_is_dead_in_a_shared_folder(run, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()

    def listen(name):
        listener = socket.create_server(str(shared / name), family=socket.AF_UNIX)
        (shared / name).chmod(0o777)
        listener.setblocking(False)
        return listener

    early = listen("early")
    os.mkfifo(shared / "fifo", 0o666)
    fifo = os.open(shared / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    job = run.start(python("""
        import os, socket, sys
        print("up")
        sys.stdin.read()
        for folder in (sys.argv[1], "/inputs/shared", "/home/job"):
            print([socket.socket(socket.AF_UNIX).connect_ex(f"{folder}/{name}") != 0 for name in ("early", "late")])
            try:
                os.write(os.open(f"{folder}/fifo", os.O_WRONLY | os.O_NONBLOCK), b"x")
            except OSError:
                pass
        """, shared), "--read", shared, "--input", f"shared={shared}", "--copy", shared)
    job.line()
    late = listen("late")
    assert job.finish().text == "[True, True]\n" * 3
    assert os.read(fifo, 1) == b""
    for listener in (early, late):
        pytest.raises(BlockingIOError, listener.accept)
    result = run("echo ran", "--read", shared / "early")
    assert result.code == 125 and "not a regular file or a folder" in result.errors


def test_a_project_larger_than_the_disk_is_refused(native, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/big").write_bytes(bytes(2_000_000))
    result = native("echo ran", "--copy", "project", "--disk", "1MB")
    assert (result.outcome, result.stdout) == ((125, "setup_failed"), b"") and "raise --disk" in result.errors


def test_only_regular_files_are_collected(run, tmp_path):
    (tmp_path / "secret").write_text("marker")
    result = run(f"""cd /outputs; mkdir deep; echo kept >deep/file; echo odd >"$(printf 'odd\\377')"
        chmod 4777 deep/file; ln -s {tmp_path}/secret link; ln -s {tmp_path} folder-link
        mkfifo fifo; truncate -s 1T sparse; touch "$(printf 'escape\\033[2J')" """, "--output", "out/new")
    out = tmp_path / "out/new"
    assert sorted(os.listdir(bytes(out))) == [b"deep", b"odd\xff"] and (out / "deep/file").read_text() == "kept\n"
    assert not (out / "deep/file").stat().st_mode & (stat.S_ISUID | 0o111)
    outputs = result.report["outputs"]
    assert outputs["files"] == [{"path": "deep/file", "bytes": 5}, {"path": "odd\ufffd", "bytes": 4}]
    skipped = {"link": "not_regular", "folder-link": "not_regular", "sparse": "too_large", "escape\x1b[2J": "bad_name"}
    if run.runtime == "native":  # A guest's FIFO never reaches the host.
        skipped["fifo"] = "not_regular"
    assert {entry["path"]: entry["reason"] for entry in outputs["skipped"]} == skipped
    assert "'sparse' was not collected (too_large)" in result.errors and "\x1b" not in result.errors


def test_a_failed_job_keeps_its_outputs_and_its_stragglers_die(run, tmp_path):
    result = run("echo done >/outputs/file; (sleep 600; echo late >/outputs/file) & exit 3", "--output", "out")
    assert result.code == 3 and (tmp_path / "out/file").read_text() == "done\n"


def test_partial_outputs_are_collected_only_on_request(run, tmp_path):
    script, flags = "echo half >/outputs/file; yes", ("--output", "out", "--log-bytes", "100")
    result = run(script, *flags)
    assert (result.code, os.listdir(tmp_path / "out")) == (124, []) and "--keep-partial" in result.errors
    assert run(script, *flags, "--keep-partial").code == 124 and (tmp_path / "out/file").read_text() == "half\n"
