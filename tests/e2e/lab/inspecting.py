"""A proxy with one inspected host, and clients of both HTTP versions inside its tunnels."""
import os
import ssl

from .http2 import Client
from .http2_origin import PORT
from .proxy import allowing

SECRET = "sk-synthetic-4f9a1c"
BEARER = 'inject: {value: "Bearer {secret}", secret: {env: TOKEN}}'
HTTP1_ORIGIN, HTTP2_ORIGIN = "ok.example", f"ok.example:{PORT}"


def inspected(keys=""):
    """The policy for ok.example, on every port."""
    return allowing(f"{{host: 'ok.example:1-65535', inspect: true, {keys}}}")


def inspecting_proxy(serve, ca, keys, *flags):
    """Its `http1` gives a wire and its `http2` a client, each inside a new tunnel."""
    proxy = serve(inspected(keys), "--inspect-ca", ca, "--audit-targets", *flags, env={**os.environ, "TOKEN": SECRET})

    def tunnel(authority, protocol, **fields):
        context = ssl.create_default_context(cafile=ca / "ca.pem")
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF  # A missing closure alert has to show.
        context.set_alpn_protocols([protocol])
        host, _, port = authority.partition(":")
        return proxy.tunnel(f"{host}:{port or 443}", **fields).start_tls(context, host)

    proxy.tunnel_with_tls = tunnel
    proxy.http1 = lambda authority=HTTP1_ORIGIN: tunnel(authority, "http/1.1")
    proxy.http2 = lambda authority=HTTP2_ORIGIN, **fields: Client(tunnel(authority, "h2", **fields).socket, authority)
    return proxy
