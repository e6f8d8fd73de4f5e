"""`sallyport connect --listen`."""
import contextlib
import re
import subprocess

from . import BUILD


@contextlib.contextmanager
def forwarding(proxy, host, port, local_port=0):
    """The local port that leads to a host, and the process."""
    command = [BUILD / "sallyport", "connect", "--proxy", proxy.url, "--listen", f"127.0.0.1:{local_port}", host,
               str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"listening on 127\.0\.0\.1:(\d+)", process.stderr.readline())[1]), process
            assert process.poll() is None
        finally:
            process.terminate()
