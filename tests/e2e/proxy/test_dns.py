"""DNS servers that change, fall silent or are slow."""
import itertools
import time
from pathlib import Path

import pytest

from lab import PUBLIC, PUBLIC_2, eventually
from lab.dns import Dns
from lab.proxy import allowing

ANY = allowing('"*"')
SILENT = {"silent": ("A", "AAAA")}
NAMES = (f"n{number}.example" for number in itertools.count())


@pytest.fixture(scope="module")
def second_server():
    return Dns("127.0.0.2")


@pytest.fixture
def second(second_server):
    second_server.reset()
    second_server.set("*", PUBLIC_2)
    return second_server


@pytest.fixture
def resolv_conf():
    """The lab's own, which is mounted over the machine's."""
    path = Path("/etc/resolv.conf")
    before = path.read_text()
    yield path
    path.write_text(before)


def dialled(proxy, origin):
    """Where a request for a new name goes."""
    assert proxy.get(f"http://{next(NAMES)}/").status == 200
    return origin.visits[-1].address


def test_a_changed_resolv_conf_is_followed(serve, dns, second, origin, resolv_conf):
    dns.set("*", PUBLIC)
    dns.set("slow.example", PUBLIC, delay={"A": 2.5})
    proxy = serve(ANY)
    with proxy.connect() as wire:
        wire.send("GET http://slow.example/ HTTP/1.1\r\nHost: slow.example\r\n\r\n")
        eventually(lambda: dns.asked("slow.example"))
        resolv_conf.write_text("nameserver 127.0.0.2\n")
        assert wire.response().status == 200, "the look-up that was under way got lost"
    assert dialled(proxy, origin) == PUBLIC_2


def test_an_emptied_resolv_conf_changes_nothing(serve, dns, second, origin, resolv_conf):
    resolv_conf.write_text("nameserver 127.0.0.2\n")
    proxy = serve(ANY)
    resolv_conf.write_text("")
    assert dialled(proxy, origin) == PUBLIC_2


def test_servers_given_as_flags_stay(serve, second, origin):
    assert dialled(serve(ANY, "--dns", "127.0.0.2:53"), origin) == PUBLIC_2


def test_a_silent_first_server_is_demoted_until_it_answers_again(serve, dns, second, origin, resolv_conf):
    dns.set("*", **SILENT)
    resolv_conf.write_text("nameserver 127.0.0.1\nnameserver 127.0.0.2\n")
    proxy = serve(ANY)
    assert {dialled(proxy, origin) for _ in range(20)} == {PUBLIC_2}
    assert len({name for name, _, _ in dns.queries}) < 10
    dns.set("*", PUBLIC)
    eventually(lambda: dialled(proxy, origin) == PUBLIC)


def test_a_first_server_that_is_not_there(serve, second, origin):
    assert dialled(serve(ANY, "--dns", "127.0.0.3:53", "--dns", "127.0.0.2:53"), origin) == PUBLIC_2


@pytest.fixture
def warmed_up(serve, dns, origin):
    """Newer c-ares shortens its waits for a server that has been quick."""
    dns.set("*", PUBLIC)
    proxy = serve(ANY)
    for _ in range(5):
        dialled(proxy, origin)
    return proxy


def test_a_slow_answer_is_waited_for(warmed_up, dns):
    dns.set("slow.example", PUBLIC, delay={"A": 3, "AAAA": 3})
    assert warmed_up.get("http://slow.example/").status == 200


def test_silence_is_a_failure_only_after_five_seconds(warmed_up, dns):
    dns.set("silent.example", **SILENT)
    start = time.monotonic()
    assert warmed_up.get("http://silent.example/").refusal == (502, "dns_failure")
    assert time.monotonic() - start > 4.8


def test_there_is_no_second_cache_behind_ours(serve, dns):
    # With no word on AAAA we keep an answer for 5 s, whatever its TTL.
    dns.set("kept.example", PUBLIC, ttl=3600, silent=("AAAA",))
    proxy = serve(ANY)
    eventually(lambda: proxy.get("http://kept.example/").status == 200 and dns.asked("kept.example") > 1)
