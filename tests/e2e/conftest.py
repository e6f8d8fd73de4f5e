"""Fixtures of the end-to-end tests, which run only inside tests/e2e/in-lab."""
import pytest

from lab import PRIVATE, PUBLIC, PUBLIC_2
from lab.dns import Dns
from lab.origin import Origin
from lab.pki import Authority
from lab.proxy import Proxy
from lab.world import require_lab

require_lab()


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="session")
def dns_server():
    return Dns()


@pytest.fixture(scope="session")
def origin_server(authority):
    return Origin(authority)


@pytest.fixture
def dns(dns_server):
    dns_server.reset()
    dns_server.set("ok.example", PUBLIC)
    dns_server.set("other.example", PUBLIC_2)
    dns_server.set("internal.example", PRIVATE)
    return dns_server


@pytest.fixture
def origin(origin_server):
    origin_server.reset()
    return origin_server


@pytest.fixture
def serve(tmp_path_factory, authority, dns, origin):
    """Starts a proxy that trusts the lab's CA, from a policy's text and further flags."""
    proxies = []

    def start(policy, *flags, **options):
        proxies.append(Proxy(tmp_path_factory.mktemp("proxy"), policy, "--upstream-ca", authority.path, *flags,
                             **options))
        return proxies[-1]

    yield start
    for proxy in proxies:
        proxy.stop()
