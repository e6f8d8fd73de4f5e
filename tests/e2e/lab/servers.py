"""Real servers in the lab's world: nginx, an SSH server and PostgreSQL."""
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from . import PUBLIC, eventually
from .world import in_world

NGINX_HTTP2, NGINX_HTTP1, SSH, POSTGRESQL = 9443, 9444, 2222, 5432


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((PUBLIC, port)) == 0


@contextlib.contextmanager
def running(command, port, stop=signal.SIGTERM, **options):
    with in_world():
        process = subprocess.Popen(command, **options)
    try:
        eventually(lambda: accepts(port) or process.poll() is not None, 60)
        assert process.poll() is None, command
        yield
    finally:
        process.send_signal(stop)
        process.wait(30)


def nginx(folder, identity):
    """Serves `folder`/site and takes PUTs. `folder`/access has each request's line."""
    (folder / "site").mkdir()
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root; pid {folder}/pid; events {{}}
        http {{
          {temporary}
          log_format line '$request'; access_log {folder}/access line;
          types {{ text/html html; }}
          server {{
            listen {NGINX_HTTP2} ssl http2; listen {NGINX_HTTP1} ssl;
            ssl_certificate {identity}; ssl_certificate_key {identity};
            root {folder}/site; dav_methods PUT; create_full_put_path on; client_max_body_size 0;
          }}
        }}""")
    return running(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], NGINX_HTTP2)


def ssh_server(folder):
    """Dropbear, whose package starts no service. It lets root in with the key `folder`/key."""
    (folder / "home/.ssh").mkdir(parents=True, mode=0o700)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    shutil.copy(folder / "key.pub", folder / "home/.ssh/authorized_keys")
    subprocess.run(["dropbearkey", "-t", "ed25519", "-f", folder / "host-key"], check=True, capture_output=True)
    # It looks for keys only in the user's home, so it gets a password file of its own.
    (folder / "passwd").write_text(f"root:x:0:0::{folder}/home:/bin/sh\n")
    script = f"mount --bind passwd /etc/passwd && exec dropbear -F -E -s -r host-key -P pid -p {SSH}"
    return running(["unshare", "--mount", "sh", "-c", script], SSH, cwd=folder)


@contextlib.contextmanager
def postgresql():
    """The user "lab" needs no password. The server refuses to run as root, so it gets a folder that it can reach."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        options = dict(user="nobody", group="nogroup", cwd=folder, env={"PATH": os.environ["PATH"]})
        subprocess.run([programs / "initdb", "--no-sync", "--auth=trust", "--username=lab", "data"], check=True,
                       capture_output=True, **options)
        Path(folder, "data/pg_hba.conf").write_text("host all lab all trust\n")
        with running([programs / "postgres", "-D", "data", "-h", PUBLIC, "-k", "", "-F"], POSTGRESQL, signal.SIGINT,
                     **options):
            eventually(lambda: subprocess.run([programs / "pg_isready", "-q", "-h", PUBLIC]).returncode == 0, 60)
            yield
