"""The benchmarks' set-up: origins and client on one core, the proxies on another."""
import contextlib
import os
import resource
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import BUILD, PUBLIC
from lab.dns import Dns
from lab.pki import Authority
from lab.wire import Wire, client_hello, request
from lab.world import in_world, require_lab

CLIENT_CORE, PROXY_CORE = sorted(os.sched_getaffinity(0))[:2]
PROGRAM, LOAD = BUILD / "sallyport", BUILD / "bench/bench_load"
BULK_BYTES = 256 << 20
# The origins, by what they serve.
PLAIN, TLS, HTTP2 = "ok.example:80", "api.example:8443", "api.example:8444"
SMALL, BULK, IDLE = "ok.example:443", "ok.example:444", "ok.example:445"
PORTS = [80, 443, 444, 445, 8443]
NGINX = """daemon off; master_process off; pid %s.pid; error_log stderr; events { worker_connections 4096; }
http { client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
       access_log off; keepalive_requests 1000000000; keepalive_timeout 1h; %s }"""


def require(holds: object, what: str) -> None:
    if not holds:
        raise RuntimeError(what)


def wait_for(condition: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + 10
    while not condition():
        require(time.monotonic() < deadline, otherwise)
        time.sleep(0.02)


@dataclass
class Running:
    port: int
    process: "subprocess.Popen[bytes]"
    start_seconds: float

    @property
    def admin_port(self) -> int:
        return self.port + 1

    @property
    def socks_port(self) -> int:
        return self.port + 2

    def cpu_seconds(self) -> float:
        """Of all threads, ended ones too. The id is what clock_getcpuclockid(3) makes."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def memory(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * resource.getpagesize()

    def admin(self, path: str) -> bytes:
        with Wire(socket.create_connection(("127.0.0.1", self.admin_port))) as wire:
            response = wire.send(request(path, Host="admin")).response()
        require(response.status == 200, f"{path} gave {response.status}")
        return bytes(response.body)

    def await_ready(self) -> None:
        """Until Sallyport has opened all of its ports."""
        def is_ready() -> bool:
            with contextlib.suppress(ConnectionRefusedError, RuntimeError):
                return bool(self.admin("/readyz"))
            return False
        wait_for(is_ready, "the proxy did not become ready")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def on_proxy_core(command: Sequence[object]) -> list[str]:
    return ["taskset", "-c", str(PROXY_CORE), *map(str, command)]


def open_tunnel(client: socket.socket, authority: str) -> None:
    client.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
    require(b" 200 " in client.recv(4096), f"a tunnel to {authority} was refused")


def inspected(client: socket.socket, authority: str) -> ssl.SSLSocket:
    """Opens a tunnel and starts TLS in it, offering HTTP/2. The certificate is not what is being measured."""
    open_tunnel(client, authority)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context.wrap_socket(client, server_hostname=authority.partition(":")[0])


class Stage:
    def __init__(self, folder: Path) -> None:
        self.folder, self.next_port = folder, 5000
        self.authority = Authority(folder)
        self.dns = Dns()
        self.dns.set("*", PUBLIC, ttl=300)
        (folder / "hello").write_bytes(client_hello("ok.example"))
        subprocess.run([PROGRAM, "ca", "init", folder / "inspect"], check=True, stdout=subprocess.DEVNULL)
        origin = self.nginx_command("origin", f"""server {{ listen 80 backlog=4096; listen 8443 ssl;
            listen 8444 ssl http2; {self.nginx_tls("api.example")} return 200 "{'x' * 1024}"; }}""")
        with in_world():
            for command in (origin, [LOAD, "origin", 443, 1024], [LOAD, "origin", 444, BULK_BYTES]):
                subprocess.Popen([str(word) for word in command])
            self.idle_origin = socket.create_server(("", 445), backlog=4096)

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def nginx_command(self, name: str, servers: str) -> list[object]:
        return ["nginx", "-e", "stderr", "-p", self.folder, "-c", self.write(f"{name}.conf", NGINX % (name, servers))]

    def nginx_tls(self, *names: str) -> str:
        pem = self.authority.issue(*names)
        return f"ssl_protocols TLSv1.3; ssl_certificate {pem}; ssl_certificate_key {pem};"

    def start(self, command: list[object], stderr: int | None = None) -> Running:
        """The command listens on `next_port`, and may use the two ports after it."""
        port, began = self.next_port, time.monotonic()
        self.next_port += 3
        log = self.folder / f"{port}.err"
        with log.open("w") as file:
            process = subprocess.Popen(on_proxy_core(command), stderr=file if stderr is None else stderr)
        while True:
            if process.poll() is not None or time.monotonic() > began + 60:
                raise RuntimeError(f"{command[0]} did not start: {log.read_text()}")
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                return Running(port, process, time.monotonic() - began)
            time.sleep(0.005)

    def policy(self, names: int = 10) -> Path:
        others = "".join(f"      - host{number}.team{number % 97}.example\n" for number in range(names - 2))
        return self.write(f"{names}.yaml", f"""version: 1\nroles:\n  default:\n    allow:\n{others}\
      - {{host: ok.example, ports: {PORTS}}}\n      - {{host: api.example, ports: [8443, 8444], inspect: true}}\n""")

    def serve_command(self, policy: Path, program: Path = PROGRAM, workers: int = 1) -> list[object]:
        return [program, "serve", "--policy", policy, "--workers", workers,
                "--listen", f"127.0.0.1:{self.next_port}", "--admin", f"127.0.0.1:{self.next_port + 1}",
                "--audit-log", self.folder / f"{self.next_port}.log", "--inspect-ca", self.folder / "inspect",
                "--upstream-ca", self.authority.path]

    def sallyport(self, names: int = 10, program: Path = PROGRAM) -> Running:
        return self.start(self.serve_command(self.policy(names), program))

    def offers_http2(self, program: Path) -> bool:
        proxy = self.sallyport(program=program)
        with socket.create_connection(("127.0.0.1", proxy.port)) as client, inspected(client, TLS) as secured:
            chosen = secured.selected_alpn_protocol()
        proxy.stop()
        return chosen == "h2"

    def squid(self, bump: bool = False) -> Running:
        port, certificates = self.next_port, self.folder / f"{self.next_port}.certificates"
        listener = f"http_port 127.0.0.1:{port}"
        if bump:
            both = self.write("bump.pem", "".join(path.read_text() for path in (self.folder / "inspect").iterdir()))
            helper = f"/usr/lib/squid/security_file_certgen -s {certificates} -M 4MB"
            subprocess.run([*helper.split(), "-c"], check=True, capture_output=True)
            subprocess.run(["chmod", "-R", "a+rwX", certificates], check=True)
            listener += f""" ssl-bump tls-cert={both} generate-host-certificates=on
                sslcrtd_program {helper}\ntls_outgoing_options cafile={self.authority.path}
                acl step1 at_step SslBump1\nssl_bump peek step1\nssl_bump bump all"""
        others = " ".join(f"host{number}.example" for number in range(8))
        return self.start(["squid", "-N", "-n", f"bench{port}", "-f", self.write("squid.conf", f"""{listener}
            acl allowed dstdomain ok.example api.example {others}
            acl reserved dst 0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
            acl reserved dst 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 ::1 fc00::/7 fe80::/10
            http_access deny !allowed\nhttp_access deny reserved\nhttp_access allow all
            cache deny all\ncache_mem 0\npinger_enable off\nmax_filedescriptors 16384\nvisible_hostname bench
            tls_outgoing_options min-version=1.2\nsslproxy_session_cache_size 0\ndns_nameservers 127.0.0.1
            access_log stdio:{self.folder}/{port}.log\ncache_log {self.folder}/{port}.notes\npid_filename none\n""")])

    def tinyproxy(self) -> Running:
        allowed = self.write("tinyproxy.filter", "^ok\\.example$\n")
        return self.start(["tinyproxy", "-d", "-c", self.write("tinyproxy.conf", f"""Port {self.next_port}
            Listen 127.0.0.1\nMaxClients 4000\nLogLevel Connect\nLogFile "{self.folder}/tinyproxy.notes"
            Filter "{allowed}"\nFilterDefaultDeny Yes\n""")])

    def nginx(self) -> Running:
        return self.start(self.nginx_command("relay", f"""
            upstream origin {{ server {PUBLIC}; keepalive 128; keepalive_requests 1000000000; }}
            server {{ listen 127.0.0.1:{self.next_port} backlog=4096; location / {{
                proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection ""; }} }}"""))

    def nginx_http2(self) -> Running:
        """Ends HTTP/2 and TLS, and relays over kept-alive TLS connections. nginx speaks only HTTP/1.1 to origins."""
        return self.start(self.nginx_command("http2", f"""
            upstream origin {{ server {PUBLIC}:8443; keepalive 128; keepalive_requests 1000000000; }}
            server {{ listen 127.0.0.1:{self.next_port} ssl http2; {self.nginx_tls("api.example")} location / {{
                proxy_pass https://origin; proxy_ssl_protocols TLSv1.3; proxy_http_version 1.1;
                proxy_set_header Connection ""; }} }}"""))

    def mitmproxy(self) -> Running:
        # Unless it connects lazily, it offers the client only the protocol that the origin chose.
        settings = [f"confdir={self.folder}/mitmproxy", f"ssl_verify_upstream_trusted_ca={self.authority.path}",
                    "connection_strategy=lazy", "upstream_cert=false"]
        return self.start(["mitmdump", "--quiet", "--listen-host", "127.0.0.1", "--listen-port", self.next_port,
                           *(word for setting in settings for word in ("--set", setting))])

    def load(self, mode: str, proxy: Running, connections: int, count: int, origin: str, amount: int,
             timeout: float = 300) -> list[int]:
        """The 50th and 99th percentile of latency, in microseconds. load.cpp explains the arguments."""
        port = proxy.socks_port if mode == "socks" else proxy.port
        words = [LOAD, mode, port, connections, count, origin, amount, self.folder / "hello"]
        return [int(line) for line in subprocess.check_output([str(word) for word in words], timeout=timeout).split()]


@contextlib.contextmanager
def stage() -> Iterator[Stage]:
    require_lab()
    os.sched_setaffinity(0, {CLIENT_CORE})
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # These are the lab's own settings. Without them its ports would run out, and each round would be slower.
    Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o1777)  # Squid runs as its own user.
    try:
        yield Stage(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
