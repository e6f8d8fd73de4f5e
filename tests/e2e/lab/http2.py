"""HTTP/2 as frames, for both ends. It sends whatever a test asks for, valid or not."""
import contextlib
import enum
import itertools
import re
import select
import socket
import ssl
import threading

import hpack
from hyperframe import frame as frames

from .wire import Cut, Message

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FRAME_SIZE, DEFAULT_WINDOW = 16384, 65535
MAX_STREAMS, WINDOW = frames.SettingsFrame.MAX_CONCURRENT_STREAMS, frames.SettingsFrame.INITIAL_WINDOW_SIZE
Code = enum.IntEnum("Code", "NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED "
                            "FRAME_SIZE_ERROR REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM "
                            "INADEQUATE_SECURITY HTTP_1_1_REQUIRED", start=0)


def named(fields):
    """Field names are written with _ for -."""
    return [(name.replace("_", "-"), value) for name, value in fields.items()]


class Head(Message):
    @classmethod
    def of(cls, fields):
        pseudo = dict(fields)
        status = pseudo.get(":status")
        return cls(f"HTTP/2 {status}" if status else f"{pseudo.get(':method')} {pseudo.get(':path')} HTTP/2", fields)

    @property
    def refusal(self):
        """HTTP/2 has no status text, so the reason code comes from Proxy-Status."""
        details = re.search('details="(.*)"', self.get("proxy-status") or "")
        return self.status, details[1] if details else ""


class Stream:
    def __init__(self, connection, number):
        self.connection, self.id = connection, number
        self.interim, self.final, self.trailers, self.data = [], None, None, bytearray()
        self.ended, self.reset_code = False, None  # what the peer did
        self.reading = True  # whether the peer gets its window back
        self.sent = self.credit = 0

    @property
    def broken(self):
        return self.reset_code is not None or self.connection.closed

    @property
    def window(self):
        return self.connection.settings.get(WINDOW, DEFAULT_WINDOW) + self.credit - self.sent

    def wait(self, probe):
        self.connection.wait(lambda: probe() or self.broken)
        if not probe():
            raise Cut(f"reset: {self.reset_code!r}, GOAWAY: {self.connection.goaway!r}")

    def head(self):
        self.wait(lambda: self.final)
        return self.final

    def take(self, count):
        self.wait(lambda: len(self.data) >= count)
        with self.connection.changed:
            data = bytes(self.data[:count])
            del self.data[:count]
        return data

    def message(self):
        """The head with its body, if the stream ends cleanly."""
        self.wait(lambda: self.ended)
        self.final.body = bytes(self.data)
        return self.final

    def await_reset(self):
        self.wait(lambda: self.reset_code is not None)
        return self.reset_code

    def resume(self):
        with self.connection.changed:
            self.reading = True
            self.connection.send(frames.WindowUpdateFrame(self.id, len(self.data)))
        return self

    def send_fields(self, fields, end=False):
        with self.connection.changed:
            block = self.connection.encoder.encode([(name, str(value)) for name, value in fields], huffman=False)
            first, *more = [block[at:at + FRAME_SIZE] for at in range(0, len(block) or 1, FRAME_SIZE)]
            pieces = [frames.HeadersFrame(self.id, first, flags=["END_STREAM"] * end),
                      *(frames.ContinuationFrame(self.id, piece) for piece in more)]
            pieces[-1].flags.add("END_HEADERS")
            self.connection.send(*pieces)
        return self

    def respond(self, status=200, body=None, **fields):
        """With a body this is the whole response; without, the stream stays open."""
        self.send_fields([(":status", status), *named(fields)], end=body == b"")
        return self.send(body, end=True) if body else self

    def send(self, data, end=False):
        """Waits for the peer's windows."""
        connection, data = self.connection, memoryview(data)
        with connection.changed:
            while data:
                self.wait(lambda: min(self.window, connection.window) > 0 and not self.broken)
                size = min(len(data), FRAME_SIZE, self.window, connection.window)
                self.sent += size
                connection.window -= size
                piece, data = bytes(data[:size]), data[size:]
                connection.send(frames.DataFrame(self.id, piece))
            if end:
                connection.send(frames.DataFrame(self.id, flags=["END_STREAM"]))
        return self

    def send_trailers(self, **fields):
        return self.send_fields(named(fields), end=True)

    def reset(self, code=Code.CANCEL):
        self.connection.send(frames.RstStreamFrame(self.id, code))


class Connection:
    """One thread does all the reading and writing, since a TLS socket cannot be shared between threads."""

    def __init__(self, tls, preface, settings):
        assert tls.selected_alpn_protocol() == "h2"
        self.tls, self.changed = tls, threading.Condition()
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder(1 << 20)
        self.incoming, self.outgoing, self.block = bytearray(), bytearray(preface), []
        self.streams, self.settings, self.window = {}, {}, DEFAULT_WINDOW
        self.goaway, self.closed = None, False
        self.wake, self.woken = socket.socketpair()
        self.send(frames.SettingsFrame(0, settings), frames.WindowUpdateFrame(0, 1 << 30))
        tls.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tls.setblocking(False)
        threading.Thread(target=self.run, daemon=True).start()

    def wait(self, probe):
        with self.changed:
            assert self.changed.wait_for(probe, 30), "the condition never became true"

    def await_close(self):
        """The code of the peer's GOAWAY, if it sent one."""
        self.wait(lambda: self.closed)
        return self.goaway

    def send(self, *pieces):
        with self.changed:
            if not self.outgoing and not self.closed:
                self.wake.send(b".")
            self.outgoing += b"".join(piece.serialize() for piece in pieces)

    def close(self):
        """Drops the connection with no word of HTTP/2 or TLS."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.tls, socket.SHUT_RDWR)

    def run(self):
        poll = select.poll()
        poll.register(self.woken, select.POLLIN)
        with self.tls, self.wake, self.woken:
            while not self.closed:
                poll.register(self.tls, select.POLLIN | (select.POLLOUT if self.outgoing else 0))
                if self.woken.fileno() in dict(poll.poll()):
                    self.woken.recv(4096)
                with self.changed:
                    self.write()
                    self.read()
                    self.changed.notify_all()

    def write(self):
        # After a failed write the peer's last frames can still be read, and reading finds the end.
        with contextlib.suppress(OSError):
            while self.outgoing:
                del self.outgoing[:self.tls.send(self.outgoing[:FRAME_SIZE])]

    def read(self):
        try:
            while data := self.tls.recv(1 << 16):
                self.incoming += data
            self.closed = True
        except OSError as error:
            self.closed = not isinstance(error, (ssl.SSLWantReadError, ssl.SSLWantWriteError))
        while len(self.incoming) >= (size := 9 + int.from_bytes(self.incoming[:3], "big")):
            data = memoryview(self.incoming[:size])
            del self.incoming[:size]
            frame, _ = frames.Frame.parse_frame_header(data[:9])
            frame.parse_body(data[9:])
            self.receive(frame)

    def stream(self, number):
        if number not in self.streams:
            self.streams[number] = Stream(self, number)
        return self.streams[number]

    def receive(self, frame):
        match frame:
            case frames.HeadersFrame() | frames.ContinuationFrame():
                self.block.append(frame)
                if "END_HEADERS" in frame.flags:
                    self.receive_fields(self.stream(frame.stream_id))
            case frames.DataFrame():
                stream = self.stream(frame.stream_id)
                stream.data += frame.data
                stream.ended = "END_STREAM" in frame.flags
                if frame.data and stream.reading and not stream.ended:
                    self.send(frames.WindowUpdateFrame(stream.id, frame.flow_controlled_length))
            case frames.RstStreamFrame() if self.stream(frame.stream_id).reset_code is None:
                self.stream(frame.stream_id).reset_code = Code(frame.error_code)
            case frames.WindowUpdateFrame(stream_id=0):
                self.window += frame.window_increment
            case frames.WindowUpdateFrame():
                self.stream(frame.stream_id).credit += frame.window_increment
            case frames.SettingsFrame() if "ACK" not in frame.flags:
                self.settings.update(frame.settings)
                self.send(frames.SettingsFrame(0, flags=["ACK"]))
            case frames.PingFrame() if "ACK" not in frame.flags:
                self.send(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))
            case frames.GoAwayFrame():
                self.goaway = Code(frame.error_code)

    def receive_fields(self, stream):
        block, self.block = self.block, []
        head = Head.of([tuple(field) for field in self.decoder.decode(b"".join(frame.data for frame in block))])
        stream.ended = "END_STREAM" in block[0].flags
        if stream.final:
            stream.trailers = dict(head.fields)
        elif head.line.startswith("HTTP/2 1"):
            stream.interim.append(head)
        else:
            stream.final = head
            self.on_head(stream)

    def on_head(self, stream):
        pass


class Client(Connection):
    def __init__(self, tls, authority):
        self.authority, self.numbers = authority, itertools.count(1, 2)
        super().__init__(tls, PREFACE, {})
        self.wait(lambda: self.settings or self.closed)

    def pseudo(self, path="/", method="GET"):
        return [(":method", method), (":scheme", "https"), (":authority", self.authority), (":path", path)]

    def open(self, fields, end=True, reading=True):
        with self.changed:
            stream = self.stream(next(self.numbers))
            stream.reading = reading
            return stream.send_fields(fields, end)

    def start(self, path="/", method="GET", reading=True, **fields):
        """A POST or PUT stays open for its body."""
        return self.open([*self.pseudo(path, method), *named(fields)], method not in ("POST", "PUT"), reading)

    def ask(self, path="/", method="GET", body=None, **fields):
        stream = self.start(path, method, **fields)
        if body is not None:
            # A peer that has answered may refuse the rest.
            with contextlib.suppress(Cut):
                stream.send(body, end=True)
        return stream.message()
