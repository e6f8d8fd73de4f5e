"""Fixtures of the jail's tests. They need root, and fail without it."""
import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from jailing import USER, Runner, copy_programs
from lab import BUILD


@pytest.fixture(params=["native", "gvisor"])
def runtime(request):
    return request.param


@pytest.fixture
def native(tmp_path):
    with contextlib.closing(Runner(BUILD / "sallyport-runner", tmp_path)) as runner:
        yield runner


@pytest.fixture
def run(native, runtime):
    """Runs the test once on each runtime."""
    native.runtime = runtime
    return native


@pytest.fixture
def as_user():
    """An ordinary user with a delegated cgroup, a folder, and copies of the programs, which may be out of reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chown(folder, USER, USER)
        copy_programs(folder)
        with contextlib.closing(Runner(folder / "sallyport-runner", folder, user=USER)) as runner:
            yield runner
