"""Whatever ends a run, nothing of it stays. SALLYPORT_KILL_RUNS sets the size of the storm."""
import concurrent.futures
import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from jailing import Cgroup, copy_programs
from lab import eventually

RUNS = int(os.environ.get("SALLYPORT_KILL_RUNS", 64))
STUBBORN = "trap '' TERM HUP INT; setsid sleep 600 & (sleep 600 &); echo x >/outputs/file; echo up; sleep 600"


def processes():
    """The lab has a PID namespace of its own, so these are ours. Zombies are included."""
    return {name for name in os.listdir("/proc") if name.isdigit()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_the_job(run, tmp_path, number):
    job = run.start(STUBBORN, "--output", "out", under=["env", "--default-signal"])
    job.line()
    job.process.send_signal(number)
    assert job.finish().outcome == (128 + number, "cancelled") and os.listdir(tmp_path / "out") == []


def test_the_job_dies_with_its_runner(run):
    before = processes()
    job = run.start(STUBBORN)
    job.line()
    job.process.kill()
    job.process.wait()
    eventually(lambda: processes() <= before)


def test_a_closed_pipe_stops_the_writer(native):
    job = native.start(["yes"], "--log-bytes", "1000GB")
    job.line()
    job.process.stdout.close()
    assert job.process.wait(60) == 128 + signal.SIGPIPE


def test_random_kills_leave_nothing(tmp_path):
    """The runners share a cgroup, as they can on v1, so each also sweeps while the others work."""
    def traces():
        return Path("/proc/self/mountinfo").read_text(), os.listdir(tmp_path), Path("/proc/net/unix").read_text()

    def command(*arguments):
        private = 'mount --bind "$0" /tmp && exec /tmp/sallyport-runner run "$@"'  # so that a file left in /tmp shows
        return cgroup.command("unshare", "--mount", "sh", "-c", private, tmp_path, *arguments)

    def one(seed):
        choose = random.Random(seed)
        flags = choose.choice(["", "", "", "--allow ok.example", "--read /usr/share", "--runtime gvisor"]).split()
        number = choose.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, None])
        with subprocess.Popen(command(*flags, "--", "sh", "-c", STUBBORN if number else "sleep 600 & exit 9"),
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd=tmp_path) as runner:
            if number is None:
                assert runner.wait(120) == 9
                return
            if choose.random() < 0.3:
                assert runner.stdout.readline() == b"up\n"
            else:
                while runner.poll() is None and not Path(f"/proc/{runner.pid}/comm").read_text().startswith("sally"):
                    time.sleep(0.0005)
            time.sleep(choose.uniform(0, 0.02))
            runner.send_signal(number)
            assert runner.wait(120) in (-number, 128 + number)

    copy_programs(tmp_path)
    with contextlib.ExitStack() as stack:
        cgroup = Cgroup()
        stack.callback(cgroup.remove)
        processes_before, traces_before = processes(), traces()
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(one, range(RUNS)))

        with subprocess.Popen(command("--", "sh", "-c", STUBBORN), stdout=subprocess.PIPE) as last:
            assert last.stdout.readline() == b"up\n"
            last.kill()
        eventually(lambda: processes() <= processes_before and not cgroup.processes())
        assert cgroup.children()
        subprocess.run(command("--", "true"), check=True)
        assert (cgroup.children(), traces()) == ([], traces_before)
