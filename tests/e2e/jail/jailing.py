"""The real `sallyport-runner`, driven from outside, in cgroups that show whatever it leaves behind."""
import contextlib
import dataclasses
import functools
import json
import os
import secrets
import shutil
import subprocess
import textwrap
from pathlib import Path

from lab import BUILD, eventually

CGROUPS = Path("/sys/fs/cgroup")
V2 = (CGROUPS / "cgroup.controllers").exists()
USER = 4321  # an ordinary user's id


@functools.cache
def parent_cgroups():
    """On v1 our own. On v2 ours holds processes, so the caller names one that can hand controllers down."""
    if V2:
        assert "SALLYPORT_TEST_CGROUP" in os.environ, "on cgroup v2, run the tests under tests/e2e/with-cgroups"
        return [Path(os.environ["SALLYPORT_TEST_CGROUP"])]
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [CGROUPS / names / path.lstrip("/") for _, names, path in entries
            if {"memory", "pids", "cpu", "cpuacct"} & set(names.split(","))]


class Cgroup:
    """A cgroup for runners to start in."""

    def __init__(self, owner=0):
        name = "test-" + secrets.token_hex(6)
        self.folders = [parent / name for parent in parent_cgroups()]
        for folder in self.folders:
            folder.mkdir()
            for path in (folder, *folder.iterdir()):
                os.chown(path, owner, owner)

    def command(self, *words):
        """The process keeps its pid throughout."""
        joins = "".join(f"echo 0 >'{folder}/{'cgroup.procs' if V2 else 'tasks'}' && " for folder in self.folders)
        return ["sh", "-c", joins + 'exec "$@"', "sh", *map(str, words)]

    def children(self):
        return [path for folder in self.folders for path in folder.iterdir() if path.is_dir()]

    def processes(self):
        pids = set()
        for folder in (*self.folders, *self.children()):
            with contextlib.suppress(OSError):
                pids.update(map(int, (folder / "cgroup.procs").read_text().split()))
        return pids

    def remove(self):
        eventually(lambda: not self.processes())
        for folder in (*self.children(), *self.folders):
            folder.rmdir()


@dataclasses.dataclass
class Result:
    code: int
    stdout: bytes
    errors: str
    report: dict

    @property
    def text(self):
        """The standard output of a job that succeeded."""
        assert self.code == 0, self.errors
        return self.stdout.decode()

    @property
    def outcome(self):
        return self.code, self.report["outcome"]


class Job:
    def __init__(self, command, cgroup, report, **options):
        self.cgroup, self.report_path = cgroup, report
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(cgroup.command(*command), **pipes | options)

    def line(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return line.decode().rstrip("\n")

    def finish(self, given=None):
        stdout, stderr = self.process.communicate(given, timeout=600)
        errors = (stderr or b"").decode(errors="replace")
        assert "Sanitizer" not in errors and "runtime error:" not in errors, errors
        assert (self.cgroup.processes(), self.cgroup.children()) == (set(), [])
        report = self.report_path.read_text() if self.report_path.exists() else ""
        return Result(self.process.returncode, stdout, errors, json.loads(report or "null"))


class Runner:
    """Every job that it finishes is checked to have left no process and no cgroup."""

    def __init__(self, program, folder, runtime="native", user=0):
        self.program, self.folder, self.runtime, self.user, self.jobs = program, folder, runtime, user, []

    def launch(self, *arguments, under=(), cgroup_owner=None, **options):
        """`under` is a command that starts the runner."""
        become = ["setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups"] if self.user else []
        cgroup = Cgroup(self.user if cgroup_owner is None else cgroup_owner)
        command = [*become, *under, self.program, *arguments]
        self.jobs.append(Job(command, cgroup, self.next_report(), **{"cwd": self.folder} | options))
        return self.jobs[-1]

    def next_report(self):
        return self.folder / f"report-{len(self.jobs)}.json"

    def start(self, command, *flags, **options):
        """`command` is a shell script, or a list of words."""
        words = ["sh", "-c", command] if isinstance(command, str) else command
        return self.launch("run", "--runtime", self.runtime, "--report", self.next_report(), *flags, "--", *words,
                           **options)

    def __call__(self, command, *flags, given=None, **options):
        return self.start(command, *flags, **options).finish(given)

    def close(self):
        for job in self.jobs:
            job.process.kill()
            job.process.wait()
            job.cgroup.remove()


def copy_programs(folder):
    for name in ("sallyport", "sallyport-init", "sallyport-runner", "sallyport-service"):
        shutil.copy(BUILD / name, folder)


def python(source, *arguments):
    return ["/usr/bin/python3", "-c", textwrap.dedent(source), *map(str, arguments)]
