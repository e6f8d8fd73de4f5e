"""The proxy under a limit on its own memory. A sanitizer's allocator aborts there, so only plain builds run this."""
import re
import resource
import signal
from pathlib import Path

import pytest

from lab import eventually
from lab.proxy import allowing


@pytest.mark.parametrize("room", [5_000_000, 30_000_000])
def test_a_reload_that_runs_out_of_memory_leaves_the_old_policy(serve, room):
    proxy = serve(allowing("ok.example"))
    assert proxy.get("http://ok.example/").status == 200
    used = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{proxy.process.pid}/status").read_text())[1]) * 1024
    limits = resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (used + room, limits[1]))
    proxy.policy_path.write_text(allowing(*(f"n{number}.example" for number in range(400_000))))
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: "memory" in proxy.log or proxy.process.poll() is not None, 60)
    assert proxy.get("http://ok.example/").status == 200

    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, limits)
    assert proxy.metric("sallyport_policy_reloads_total", result="failure") == 1
    proxy.reload(allowing("other.example"))
    assert proxy.get("http://other.example/").status == 200
