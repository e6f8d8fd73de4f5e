"""The proxy under a limit on its own memory. A sanitizer's allocator aborts there, so only plain builds run this."""
import re
import resource
from pathlib import Path

import pytest

from lab import eventually
from lab.proxy import allowing


@pytest.mark.parametrize("room", [5_000_000, 20_000_000, 60_000_000])
def test_a_reload_that_runs_out_of_memory_leaves_the_old_policy(serve, room):
    proxy = serve(allowing("ok.example"))
    assert proxy.get("http://ok.example/").status == 200
    used = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{proxy.process.pid}/status").read_text())[1]) * 1024
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (used + room,) * 2)
    proxy.reload(allowing(*(f"n{number}.example" for number in range(400_000))))
    assert proxy.metric("sallyport_policy_reloads_total", result="failure") == 1
    assert proxy.get("http://ok.example/").status == 200 and eventually(lambda: "memory" in proxy.log)
    proxy.reload(allowing("other.example"))
    assert proxy.get("http://other.example/").status == 200
