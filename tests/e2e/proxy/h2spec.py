"""Puts h2spec inside an inspected tunnel. scripts/h2spec runs this."""
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import PUBLIC
from lab.dns import Dns
from lab.forwarder import forwarding
from lab.inspecting import inspected
from lab.origin import Origin
from lab.pki import Authority
from lab.proxy import Proxy, sallyport
from lab.world import require_lab


def main(folder, h2spec, *arguments):
    authority = Authority(folder)
    Dns().set("ok.example", PUBLIC, ttl=300)
    Origin(authority)
    sallyport("ca", "init", folder / "ca", check=True)
    proxy = Proxy(folder, inspected(), "--inspect-ca", folder / "ca", "--upstream-ca", authority.path)
    # h2spec knows no proxies, so for it alone the name leads to a local port, which `connect` forwards.
    (folder / "hosts").write_text("127.0.0.1 ok.example\n")
    with forwarding(proxy, "ok.example", 443, local_port=443):
        result = subprocess.run(["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"',
                                 folder / "hosts", h2spec, "--tls", "--insecure", "--host", "ok.example", *arguments])
    proxy.stop()
    return result.returncode


if __name__ == "__main__":
    require_lab()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), *sys.argv[1:]))
