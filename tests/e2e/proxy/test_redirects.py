import pytest

from lab.proxy import allowing
from lab.wire import request, response

FOLLOW = allowing("ok.example", "other.example", "internal.example", role="redirects: follow")


@pytest.mark.parametrize("mode", ["check", "follow"])
def test_a_redirect_to_a_refused_url_is_refused(serve, dns, origin, mode):
    proxy = serve(allowing("ok.example", "internal.example", role=f"redirects: {mode}"))
    for location in ["http://internal.example/", "//127.0.0.1/", "http://localhost/", "http://other.example/",
                     "file:///etc/passwd", "http://ok.example:22/", "http://ok.example@10.1.2.3/", "\\\\10.1.2.3/",
                     "/a\r\nLocation: http://10.1.2.3/"]:
        origin.route("/", response(302, Location=location))
        assert proxy.get("http://ok.example/").refusal == (403, "redirect_denied"), location
    assert {seen.target for seen in origin.requests} == {"/"} and dns.asked("other.example") == 0
    assert {"host": "internal.example", "port": 80, "address": "10.1.2.3"} in [
        hop for line in proxy.audit(9) for hop in line.get("redirects", [])]


def test_check_passes_on_the_url_that_it_judged(serve, origin):
    proxy = serve(allowing("ok.example"))
    for location, judged in [("http://ok.example\\@127.0.0.1/", "http://ok.example/@127.0.0.1/"),
                             ("../caf\u00e9?q=\u00e9#top", "http://ok.example/caf%C3%A9?q=%C3%A9#top"),
                             ("/?f=UTF-8''a", "http://ok.example/?f=UTF-8''a"),
                             ("HTTPS://OK.example.:443", "https://ok.example/")]:
        origin.route("/a/b", response(301, b"moved", Location=location, URI="http://10.1.2.3/", Set_Cookie="a=b"))
        answer = proxy.get("http://ok.example/a/b")
        assert (answer.status, answer.all("Location"), answer.body) == (301, [judged], b"moved")
        assert (answer.get("URI"), answer.get("Set-Cookie")) == (None, "a=b")
    assert len(origin.requests) == 4


def test_pass_leaves_it_alone(serve, origin):
    origin.route("/", response(302, Location="myapp://done"))
    proxy = serve(allowing("ok.example", role="redirects: pass"))
    assert proxy.get("http://ok.example/").get("Location") == "myapp://done"


def test_follow_drops_credentials_when_it_leaves_the_origin(serve, origin):
    origin.route("/1", response(302, Location="/2"))
    origin.route("/2", response(302, Location="https://other.example/3"))
    origin.route("/3", response(302, Location="http://ok.example/4"))
    origin.route("/4", response(200, b"end", Sallyport_Final_URL="http://forged.example/", Set_Cookie="a=b"))
    answer = serve(FOLLOW).get("http://ok.example/1", Authorization="Bearer a", Cookie="b", Accept="c")
    assert (answer.body, answer.all("Sallyport-Final-URL")) == (b"end", ["http://ok.example/4"])
    assert answer.get("Set-Cookie") is None
    assert [len(seen.fields) for seen in origin.requests] == [4, 4, 2, 2]


def test_the_hop_cap(serve, origin):
    origin.route("/", response(302, Location="/"))
    proxy = serve(FOLLOW)
    assert proxy.get("http://ok.example/").refusal == (403, "too_many_redirects")
    assert len(origin.requests) == 4 and len(proxy.audit()) == 1


@pytest.mark.parametrize("status, method, body", [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"data")])
def test_follow_treats_bodies_as_clients_do(serve, origin, status, method, body):
    origin.route("/", response(status, Location="/next"))
    with serve(FOLLOW).connect() as wire:
        for _ in range(2):
            wire.send(request("http://ok.example/", "POST", b"data", Content_Type="a/b"))
            assert wire.response().status == 200
    seen = origin.requests[-1]
    assert (seen.method, seen.body, seen.get("Content-Type")) == (method, body, "a/b" if body else None)


def test_a_body_too_large_to_repeat_leaves_the_hop_to_the_client(serve, origin):
    origin.route("/", response(307, Location="/next"))
    answer = serve(FOLLOW).get("http://ok.example/", "POST", bytes(100_000))
    assert (answer.status, answer.get("Location")) == (307, "http://ok.example/next")
