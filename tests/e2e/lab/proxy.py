"""The real `sallyport serve`, driven from outside."""
import base64
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from . import BUILD, eventually
from .wire import Wire, request


def sallyport(*arguments, **options):
    return subprocess.run([BUILD / "sallyport", *map(str, arguments)], capture_output=True, text=True, timeout=120,
                          **options)


def allowing(*rules, role="", top=""):
    """A policy with the one role "default". `role` and `top` are further keys, in flow style."""
    return f"version: 1\n{top}\nroles:\n  default: {{allow: [{', '.join(rules)}], {role}}}\n"


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Proxy:
    def __init__(self, folder, policy, *flags, audit=None, **options):
        self.policy_path, self.log_path = folder / "policy.yaml", folder / "log"
        self.audit_path = audit or folder / "audit"
        self.policy_path.write_text(policy)
        defaults = {"--policy": self.policy_path, "--listen": "127.0.0.1:0", "--admin": "127.0.0.1:0",
                    "--workers": 2, "--audit-log": self.audit_path}
        flags = [*flags, *(word for pair in defaults.items() if pair[0] not in flags for word in pair)]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen([BUILD / "sallyport", "serve", *map(str, flags)],
                                            **{"stderr": log, **options})
        eventually(lambda: "ready" in self.log or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        self.port, self.admin_port = self.port_of("proxy"), self.port_of("admin")
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text()

    def port_of(self, listener):
        return int(re.search(rf": {listener} listening on \S+:(\d+)", self.log)[1])

    def connect(self, source="127.0.0.1"):
        return Wire(socket.create_connection(("127.0.0.1", self.port), source_address=(source, 0)))

    def get(self, url, *arguments, **fields):
        with self.connect() as wire:
            return wire.send(request(url, *arguments, **fields)).response()

    def ask_tunnel(self, authority, **fields):
        """The connection and the head of the proxy's answer to CONNECT."""
        wire = self.connect().send(request(authority, "CONNECT", Host=authority, **fields))
        return wire, wire.head()

    def tunnel(self, authority, **fields):
        wire, head = self.ask_tunnel(authority, **fields)
        assert head.status == 200, head.line
        return wire

    def admin(self, path):
        with Wire(socket.create_connection(("127.0.0.1", self.admin_port))) as wire:
            return wire.send(request(path, Host="admin")).response()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.admin("/metrics").body.decode(), re.M)
        values = [float(value) for text, value in series if all(f'{k}="{v}"' in text for k, v in labels.items())]
        return sum(values) if values else None

    def memory(self):
        """Resident bytes."""
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def audit(self, count=1):
        """The audit lines, once there are `count` of them."""
        eventually(lambda: self.audit_path.read_bytes().count(b"\n") >= count)
        return [json.loads(line) for line in self.audit_path.read_bytes().split(b"\n")[:-1]]

    def requests(self, count=1):
        """The audit lines other than those of tunnels, once there are `count` of them."""
        def lines():
            return [line for line in self.audit() if line["method"] != "CONNECT"]
        eventually(lambda: len(lines()) >= count)
        return lines()

    def reload(self, policy=None):
        before = self.metric("sallyport_policy_reloads_total")
        if policy is not None:
            self.policy_path.write_text(policy)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.metric("sallyport_policy_reloads_total") > before)

    def stop(self):
        """A second signal skips the drain. A crash or a sanitizer's report fails the test."""
        self.process.send_signal(signal.SIGTERM)
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(30) == 0, self.log
