import ssl

import pytest

from lab.http2_origin import Http2Origin
from lab.inspecting import inspecting_proxy
from lab.proxy import sallyport


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    """The folder of an inspection CA."""
    folder = tmp_path_factory.mktemp("inspection") / "ca"
    assert sallyport("ca", "init", folder).returncode == 0
    return folder


@pytest.fixture
def trusting(ca):
    """A client's TLS context that trusts only the inspection CA, with the checks of Python 3.13."""
    context = ssl.create_default_context(cafile=ca / "ca.pem")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


@pytest.fixture
def h2_origin(origin):
    server = Http2Origin(origin, "ok.example", "other.example")
    yield server
    server.close()


@pytest.fixture
def inspecting(serve, ca, h2_origin):
    """Starts a proxy that inspects ok.example, where port 443 speaks only HTTP/1.1 and port 4443 HTTP/2."""
    return lambda keys="", *flags: inspecting_proxy(serve, ca, keys, *flags)
