"""Each quota, on both runtimes. scripts/test-cgroup-v2 runs these on the other cgroup version."""
import os
import signal

import pytest

from jailing import V2, python
from lab import eventually

SPIN = "while :; do :; done"


def test_memory_ends_the_whole_job(run):
    result = run("echo x; dd if=/dev/zero of=/dev/null bs=400M count=1; sleep 600", "--memory", "128MB")
    assert (result.outcome, result.stdout) == ((124, "memory"), b"x\n")
    assert "ended by --memory 128MB" in result.errors
    assert result.report["limits"]["enforcement"] == ("cgroup-v2" if V2 else "cgroup-v1")


def test_files_count_as_memory(run):
    result = run("dd if=/dev/zero of=/tmp/fill bs=1M count=400; sleep 600", "--memory", "128MB")
    assert result.outcome == (124, "memory")


def test_swap_is_no_way_round_memory(native):
    job = native.start("echo up; cat", "--memory", "100MiB")
    job.line()
    name, expected = ("memory.swap.max", 0) if V2 else ("memory.memsw.limit_in_bytes", 100 << 20)
    assert [int(file.read_text()) for folder in job.cgroup.children() if "job" in folder.name
            for file in folder.glob(name)] == [expected]
    assert job.finish().code == 0


def test_a_small_job_after_a_large_one_reports_its_own_peak(run):
    large, small = (run(f"dd if=/dev/zero of=/dev/null bs={size} count=1").report["usage"]["peak_memory_bytes"]
                    for size in ("150M", "1"))
    assert 0 < small < 100e6 < 150e6 < large


def test_cpu_time_counts_every_process(run):
    result = run(f"({SPIN}) & ({SPIN}) & wait", "--cpu-time", "700ms")
    assert result.outcome == (124, "cpu_time") and result.report["usage"]["cpu_time_ms"] >= 700


def test_making_the_jail_is_not_the_jobs_cpu_time(native, tmp_path):
    (tmp_path / "project").mkdir()
    with open(tmp_path / "project/large", "w") as large:
        large.truncate(400_000_000)
    before = os.times()
    result = native(["true"], "--copy", "project")
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    assert result.code == 0 and result.report["usage"]["cpu_time_ms"] < 1000 * spent / 3


def test_cpu_share(run):
    usage = run(f"({SPIN}) & {SPIN}", "--cpus", "0.1", "--wall-time", "1500ms").report["usage"]
    assert 0 < usage["cpu_time_ms"] < usage["wall_time_ms"] / 4


def test_wall_time(run):
    result = run("trap '' TERM; setsid sleep 600 & sleep 600", "--wall-time", "500ms")
    assert result.outcome == (124, "wall_time") and result.report["usage"]["wall_time_ms"] >= 500


def test_what_python_printed_before_it_was_killed_is_kept(run):
    job = run.start(python("import time; print('x'); time.sleep(600)"))
    assert job.line() == "x"
    job.process.terminate()
    assert job.finish().outcome == (128 + signal.SIGTERM, "cancelled")


def test_what_python_printed_before_a_timeout_is_kept(native):
    result = native(python("import time; print('x'); time.sleep(600)"), "--wall-time", "5s")
    assert (result.stdout, result.outcome) == (b"x\n", (124, "wall_time"))


def test_a_reader_who_stalls_does_not_hold_up_a_limit(native):
    job = native.start("echo up; yes", "--wall-time", "2s")
    job.line()
    eventually(lambda: job.cgroup.processes() == {job.process.pid})
    assert job.finish().outcome == (124, "wall_time")


def test_wall_time_holds_while_the_runner_is_stopped(native):
    job = native.start("echo up; sleep 600", "--wall-time", "2s")
    job.line()
    job.process.send_signal(signal.SIGSTOP)
    eventually(lambda: job.cgroup.processes() == {job.process.pid})
    job.process.send_signal(signal.SIGCONT)
    assert job.finish().outcome == (124, "wall_time")


def test_processes(run):
    result = run(python("""
        import os, time
        count = 1
        try:
            while count < 40:
                if os.fork() == 0:
                    time.sleep(600)
                count += 1
        except BlockingIOError:
            print(count)
        """), "--processes", "8")
    assert (result.text, result.report["limits_hit"]) == ("8\n", ["processes"])


def test_a_fork_storm_spares_its_neighbour(run):
    neighbour = run.start("echo up; read line; /bin/echo $line")
    neighbour.line()
    storm = "grow() { if [ $1 -lt 8 ]; then grow $(($1 + 1)) & grow $(($1 + 1)) & fi; exec sleep 600; }; (grow 0) & "
    job = run.start(storm + "read line", "--processes", "16")
    assert b"fork" in job.process.stderr.readline().lower()
    assert neighbour.finish(b"alive\n").text == "alive\n"
    assert job.finish(b"\n").report["outcome"] == "exited"


def test_open_files(run):
    result = run(python("""
        import os, resource
        try:
            while (last := os.open("/dev/null", 0)) < 100:
                pass
        except OSError as error:
            print(last, error.strerror, resource.getrlimit(resource.RLIMIT_NOFILE))
        """), "--open-files", "32")
    assert result.text == "31 Too many open files (32, 32)\n"


def test_disk_bounds_the_writable_folders_together(run):
    result = run("for at in /home/job /outputs /tmp /dev/shm; do head -c 300000 /dev/zero >$at/f; echo $?; done",
                 "--disk", "1MB")
    assert (result.text.split(), result.report["limits_hit"]) == (["0", "0", "0", "1"], ["disk"])
    assert "No space left" in result.errors and "reached its disk limit" in result.errors


def test_disk_inodes(run):
    result = run("touch $(seq 200); ls | wc -l", "--disk-inodes", "64")
    assert 32 < int(result.text) < 64 and result.report["limits_hit"] == ["disk"]


def test_log_bytes_cuts_exactly_even_inside_a_character(run):
    result = run(r"printf '\377\0'; yes é", "--log-bytes", "1002")
    assert (result.outcome, result.stdout) == ((124, "log_bytes"), (b"\xff\0" + "é\n".encode() * 400)[:1002])
    assert result.report["usage"]["log_bytes"] == 1002


def test_output_of_exactly_the_limit_is_no_breach(native):
    assert native("printf 12345; printf 67890 >&2", "--log-bytes", "10").outcome == (0, "exited")


def test_an_ordinary_users_delegated_cgroup_enforces_quotas(as_user):
    assert as_user("dd if=/dev/zero of=/dev/null bs=400M count=1", "--memory", "64MB").outcome == (124, "memory")


def test_without_a_usable_cgroup_nothing_runs(as_user):
    result = as_user("echo ran", cgroup_owner=0)
    assert (result.outcome, result.stdout) == ((125, "setup_failed"), b"")
    assert "is not writable" in result.errors and "--allow-weak-limits" in result.errors


def test_without_a_controller_nothing_runs(native):
    hide = 'umount /sys/fs/cgroup/pids 2>/dev/null || umount -l /sys/fs/cgroup; exec "$@"'  # in a namespace of its own
    result = native("echo ran", under=["unshare", "--mount", "sh", "-c", hide, "sh"])
    assert (result.outcome, result.stdout) == ((125, "setup_failed"), b"")
    assert "cgroup controller is not mounted" in result.errors


@pytest.mark.parametrize("script, flags, outcome", [
    ("dd if=/dev/zero of=/dev/null bs=400M count=1", ["--memory", "128MB"], (1, "exited")),
    ("for i in $(seq 20); do sleep 600 & done", ["--processes", "8"], (2, "exited")),
    (SPIN, ["--cpu-time", "1s"], (124, "cpu_time")),
])
def test_weak_limits_are_rlimits_and_are_recorded(as_user, script, flags, outcome):
    result = as_user(script, "--allow-weak-limits", *flags, cgroup_owner=0)
    assert result.outcome == outcome and "weak limits" in result.errors
    assert (result.report["limits"]["weak"], result.report["limits"]["enforcement"]) == (True, "rlimits")
