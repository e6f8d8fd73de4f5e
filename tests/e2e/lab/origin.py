"""Servers in the lab's world. They answer on every address, and record the one that was dialled."""
import contextlib
import dataclasses
import socket
import threading

from .wire import Cut, Wire, response
from .world import in_world


@dataclasses.dataclass
class Visit:
    address: str
    port: int
    wire: Wire
    spoke: bool = False  # whether any byte arrived
    ended: bool = False


class Origin:
    """HTTP on ports 80 and 8080, HTTPS on 443 and 8443, and a test's own handler on 22.

    Every path answers "hello" unless it has a route: the bytes of a response, a function from the request
    to such bytes, or, with `raw`, a function of the wire and the request head that owns the connection.
    """

    def __init__(self, authority):
        self.authority, self.visits = authority, []
        self.reset()
        for port in (22, 80, 443, 8080, 8443):
            with in_world():
                listener = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True,
                                                backlog=4096)
            threading.Thread(target=self.accept, args=(listener,), daemon=True).start()

    def reset(self):
        for visit in self.visits:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(visit.wire.socket, socket.SHUT_RDWR)
        self.visits, self.requests, self.routes = [], [], {}
        self.certificates = {}  # by server name; any other name gets a good certificate
        self.tcp = lambda wire: wire.send(wire.rest())

    def route(self, path, reply, raw=False):
        """A path that ends in * is a prefix."""
        self.routes[path] = (reply, raw)

    def accept(self, listener):
        while True:
            connection, _ = listener.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            address, port, *_ = connection.getsockname()
            visit = Visit(address.removeprefix("::ffff:"), port, Wire(connection))
            self.visits.append(visit)
            threading.Thread(target=self.serve, args=(visit, self.requests), daemon=True).start()

    def context(self, name):
        if name not in self.certificates:
            self.certificates[name] = self.authority.server_context(name)
            self.certificates[name].sni_callback = self.choose_certificate
        return self.certificates[name]

    def choose_certificate(self, connection, name, _):
        if name:
            connection.context = self.context(name)

    def serve(self, visit, requests):
        with visit.wire as wire, contextlib.suppress(Cut, OSError):
            if visit.port == 22:
                self.tcp(wire)
            elif wire.socket.recv(1, socket.MSG_PEEK):
                visit.spoke = True
                if visit.port in (443, 8443):
                    wire.socket = self.context(visit.address).wrap_socket(wire.socket, server_side=True)
                while self.serve_request(wire, requests):
                    pass
        visit.ended = True

    def serve_request(self, wire, requests):
        head = wire.head()
        requests.append(head)
        path = head.target.partition("?")[0]
        prefixed = (route for key, route in self.routes.items() if key.endswith("*") and path.startswith(key[:-1]))
        reply, raw = self.routes.get(path) or next(prefixed, (response(200, b"hello"), False))
        if raw:
            return reply(wire, head) is True  # True keeps the connection for another request
        wire.body(head)
        wire.send(reply(head) if callable(reply) else reply)
        return "close" not in (head.get("Connection") or "")
