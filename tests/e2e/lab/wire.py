"""HTTP/1 read from a socket as it is on the wire, for both ends."""
import contextlib
import dataclasses
import socket
import ssl
import struct


class Cut(Exception):
    """The peer stopped in the middle of a message."""


@dataclasses.dataclass
class Message:
    line: str
    fields: list
    body: bytes = b""

    def all(self, name):
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def get(self, name):
        return ", ".join(self.all(name)) if self.all(name) else None

    @property
    def method(self):
        return self.line.split(" ")[0]

    @property
    def target(self):
        return self.line.split(" ")[1]

    @property
    def status(self):
        return int(self.target)

    @property
    def refusal(self):
        """The status and the proxy's reason code, if it gave one."""
        return self.status, self.line.partition("Sallyport: ")[2]


class Wire:
    def __init__(self, connection):
        self.socket, self.pending = connection, bytearray()
        self.received = 0
        connection.settimeout(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)
        return self

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def start_tls(self, context, name):
        self.socket = context.wrap_socket(self.socket, server_hostname=name, suppress_ragged_eofs=False)
        return self

    def fill(self):
        try:
            data = self.socket.recv(1 << 18)
        except (ConnectionError, ssl.SSLError) as error:
            raise Cut from error
        self.pending += data
        self.received += len(data)
        return bool(data)

    def take(self, count):
        while len(self.pending) < count:
            if not self.fill():
                raise Cut
        data = bytes(self.pending[:count])
        del self.pending[:count]
        return data

    def until(self, mark):
        while mark not in self.pending:
            if not self.fill():
                raise Cut
        return self.take(self.pending.index(mark) + len(mark))[:-len(mark)]

    def rest(self):
        """Everything up to a clean end of the stream."""
        while self.fill():
            pass
        return self.take(len(self.pending))

    def leftovers(self):
        """Everything up to the end of the stream, clean or not."""
        with contextlib.suppress(Cut):
            return self.rest()
        return self.take(len(self.pending))

    def head(self):
        line, *lines = self.until(b"\r\n\r\n").decode("latin-1").split("\r\n")
        return Message(line, [(key, value.strip()) for key, _, value in (text.partition(":") for text in lines)])

    def chunk(self):
        data = self.take(int(self.until(b"\r\n"), 16))
        assert self.take(2) == b"\r\n"
        return data

    def body(self, message, until_close=False):
        if message.get("Transfer-Encoding"):
            message.body = b"".join(iter(self.chunk, b""))
        elif message.get("Content-Length"):
            message.body = self.take(int(message.get("Content-Length")))
        elif until_close:
            message.body = self.rest()
        return message

    def response(self):
        message = self.head()
        return message if message.status in (204, 304) or message.status < 200 else self.body(message, True)


def response(status=200, body=b"", **fields):
    """A response with a length. Field names are written with _ for -."""
    lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(body)}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in fields.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body


def request(target, method="GET", body=None, **fields):
    """A request to a proxy if the target is a URL; otherwise give a Host."""
    if "://" in target:
        fields.setdefault("Host", target.split("/")[2])
    if body is not None:
        fields["Content_Length"] = len(body)
    lines = [f"{method} {target} HTTP/1.1", *(f"{name.replace('_', '-')}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


def client_hello(name):
    """The first bytes of a real TLS client."""
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()
