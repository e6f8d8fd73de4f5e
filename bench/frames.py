"""HTTP/2 frames written by hand, for clients that break the rules (RFC 9113 and RFC 7541)."""
import struct

HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE, CONTINUATION = 1, 3, 4, 6, 8, 9
END_STREAM, END_HEADERS = 1, 4
MAX_PAYLOAD = 16_384
# The newest entry of the dynamic table, in one byte.
NEWEST_FIELD = bytes([0x80 | 62])


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


PREFACE = (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0)
           + frame(WINDOW_UPDATE, 0, 0, struct.pack("!I", 1 << 30)))


def string(text: str) -> bytes:
    if len(text) < 127:
        return bytes([len(text)]) + text.encode()
    rest, length = len(text) - 127, [127]
    while rest >= 128:
        length.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*length, rest]) + text.encode()


def field(name: str, value: str, indexed: bool = False) -> bytes:
    return (b"\x40" if indexed else b"\x00") + string(name) + string(value)


def get(authority: str, path: str = "/item") -> bytes:
    """The header block of a request."""
    return field(":method", "GET") + field(":scheme", "https") + field(":authority", authority) + field(":path", path)


def request(stream: int, block: bytes) -> bytes:
    """A HEADERS frame, and as many CONTINUATION frames as the block needs."""
    frames = []
    for start in range(0, len(block), MAX_PAYLOAD):
        kind, flags = (HEADERS, END_STREAM) if start == 0 else (CONTINUATION, 0)
        if start + MAX_PAYLOAD >= len(block):
            flags |= END_HEADERS
        frames.append(frame(kind, flags, stream, block[start:start + MAX_PAYLOAD]))
    return b"".join(frames)


def cancel(stream: int) -> bytes:
    return frame(RST_STREAM, 0, stream, struct.pack("!I", 8))
