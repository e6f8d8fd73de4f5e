"""An origin in the lab's world that prefers HTTP/2."""
import contextlib
import socket
import threading

from .http2 import MAX_STREAMS, PREFACE, Connection
from .wire import Cut, Wire
from .world import in_world

PORT = 4443


class ServerConnection(Connection):
    def __init__(self, tls, origin):
        self.origin = origin
        super().__init__(tls, b"", origin.settings)

    def on_head(self, stream):
        stream.reading = stream.final.target not in self.origin.unread
        self.origin.streams.append(stream)
        threading.Thread(target=self.origin.answer, args=[stream], daemon=True).start()


class Http2Origin:
    """Every path answers "hello" unless `routes` has a function of the stream for it.

    A client that offers only HTTP/1.1 is handed to the lab's other origin, and gets its routes.
    """

    def __init__(self, origin, *names):
        self.origin, self.context = origin, origin.authority.server_context(*names)
        self.context.set_alpn_protocols(["h2", "http/1.1"])
        self.routes, self.settings, self.streams, self.connections = {}, {MAX_STREAMS: 128}, [], []
        self.unread = set()  # paths whose request bodies get no more window
        with in_world():
            self.listener = socket.create_server(("", PORT), backlog=4096)
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        self.listener.close()
        for connection in self.connections:
            connection.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=self.listener.accept()[:1], daemon=True).start()

    def serve(self, connection):
        with contextlib.suppress(Cut, OSError):
            tls = self.context.wrap_socket(connection, server_side=True)
            if tls.selected_alpn_protocol() != "h2":
                with Wire(tls) as wire:
                    while self.origin.serve_request(wire, self.origin.requests):
                        pass
            elif tls.recv(len(PREFACE)) == PREFACE:
                self.connections.append(ServerConnection(tls, self))

    def answer(self, stream):
        route = self.routes.get(stream.final.target, lambda _: stream.message() and stream.respond(200, b"hello"))
        with contextlib.suppress(Cut):
            route(stream)

    def hold(self, path):
        """Leaves requests for a path for the test to answer."""
        self.routes[path] = lambda _: None
