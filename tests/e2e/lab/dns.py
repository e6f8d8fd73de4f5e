"""A DNS server on the lab host's loopback that answers from a script and records every question."""
import dataclasses
import ipaddress
import socket
import struct
import threading

TYPES = {1: "A", 28: "AAAA"}
SERVFAIL, NXDOMAIN = 2, 3


@dataclasses.dataclass
class Script:
    addresses: tuple
    ttl: int = 0
    silent: tuple = ()  # record types that get no reply
    fail: tuple = ()  # record types that get SERVFAIL
    delay: dict = dataclasses.field(default_factory=dict)  # seconds, by record type
    truncate: bool = False  # over UDP
    cname_ttl: int = None  # answer through a CNAME with this TTL
    then: tuple = None  # the addresses after the first A answer


def encode_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def record(owner, kind, ttl, data):
    return owner + struct.pack("!HHIH", kind, 1, ttl, len(data)) + data


class Dns:
    def __init__(self, address="127.0.0.1"):
        self.reset()
        self.udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.udp.bind((address, 53))
        self.tcp = socket.create_server((address, 53))
        for loop in (self.serve_udp, self.accept_tcp):
            threading.Thread(target=loop, daemon=True).start()

    def reset(self):
        self.scripts = {}
        self.queries = []  # (name, type, transport)

    def set(self, name, *addresses, **options):
        """The name "*.example" answers for names one label below that have no script, and "*" for all others."""
        self.scripts[name] = Script(addresses, **options)

    def asked(self, name, kind="A"):
        return sum(query[:2] == (name, kind) for query in self.queries)

    def serve_udp(self):
        while True:
            query, peer = self.udp.recvfrom(4096)
            self.answer(query, "udp", lambda reply, peer=peer: self.udp.sendto(reply, peer))

    def accept_tcp(self):
        while True:
            threading.Thread(target=self.serve_tcp, args=self.tcp.accept()[:1], daemon=True).start()

    def serve_tcp(self, connection):
        with connection, connection.makefile("rb") as stream:
            while size := stream.read(2):
                self.answer(stream.read(int.from_bytes(size, "big")), "tcp",
                            lambda reply: connection.sendall(struct.pack("!H", len(reply)) + reply))

    def answer(self, query, transport, send):
        labels, end = [], 12
        while query[end]:
            labels.append(query[end + 1:end + 1 + query[end]].decode("latin-1"))
            end += 1 + query[end]
        name, code = ".".join(labels).lower(), int.from_bytes(query[end + 1:end + 3], "big")
        kind = TYPES.get(code)
        self.queries.append((name, kind, transport))

        script = self.scripts.get(name) or self.scripts.get("*." + name.partition(".")[2]) or self.scripts.get("*")
        flags, records = 0x8180, []
        if script is None:
            script, flags = Script(()), flags | NXDOMAIN
        elif kind in script.silent:
            return
        elif kind in script.fail:
            flags |= SERVFAIL
        elif script.truncate and transport == "udp":
            flags |= 0x0200
        else:
            owner = b"\xc0\x0c"
            if script.cname_ttl is not None:
                records.append(record(owner, 5, script.cname_ttl, encode_name("target.example")))
                owner = encode_name("target.example")
            packed = [ipaddress.ip_address(address).packed for address in script.addresses]
            records += [record(owner, code, script.ttl, data) for data in packed if (len(data) == 4) == (kind == "A")]
            if script.then and kind == "A":
                script.addresses = script.then
        reply = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12:end + 5] + b"".join(records)
        if kind in script.delay:
            threading.Timer(script.delay[kind], send, [reply]).start()
        else:
            send(reply)
