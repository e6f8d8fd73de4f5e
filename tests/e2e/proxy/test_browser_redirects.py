"""Under `redirects: follow`, an open redirect never makes one site's page run as another site."""
import pytest

from lab.browser import page_text
from lab.proxy import allowing
from lab.wire import response

FOLLOW = allowing("{host: ok.example, inspect: true}", "{host: other.example, inspect: true}", role="redirects: follow")
AGENT = "Mozilla/5.0 (X11; Linux x86_64)"


def page(script):
    return response(200, f"<body>inert<script>{script}</script>".encode(), Content_Type="text/html")


@pytest.fixture
def proxy(serve, ca):
    return serve(FOLLOW, "--inspect-ca", ca)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_chromium(proxy, ca, origin, tmp_path, scheme):
    origin.route("/", page("localStorage.token = 'private'; location = '/out'"))
    origin.route("/out", response(302, Location=f"{scheme}://other.example/read"))
    origin.route("/read", page("document.body.textContent = `${location.host} ${localStorage.token}`"))
    assert page_text(tmp_path, proxy, ca / "ca.pem", f"{scheme}://ok.example/") == "other.example undefined"


@pytest.mark.parametrize("fields", [dict(Sec_Fetch_Dest="script"), dict(Upgrade_Insecure_Requests=1),
                                    dict(User_Agent=AGENT, Accept_Language="en")], ids=" ".join)
def test_a_browser_gets_the_judged_redirect(proxy, origin, fields):
    origin.route("/", response(302, Location="//OTHER.example"))
    answer = proxy.get("http://ok.example/", **fields)
    assert (answer.status, answer.get("Location")) == (302, "http://other.example/")
    origin.route("/", response(302, Location="http://internal.example/"))
    assert proxy.get("http://ok.example/", **fields).refusal == (403, "redirect_denied")
    assert [seen.get("Host") for seen in origin.requests] == ["ok.example"] * 2


@pytest.mark.parametrize("location, inert", [("http://other.example/page", True), ("https://ok.example/page", True),
                                             ("http://other.example/back", True), ("/page", False)])
def test_a_followed_body_from_another_origin_is_inert(proxy, origin, location, inert):
    origin.route("/", response(302, Location=location))
    origin.route("/back", response(302, Location="http://ok.example/page"))
    origin.route("/page", response(200, b"page", Content_Security_Policy="sandbox allow-scripts allow-same-origin"))
    # Crawlers borrow a browser's name.
    answer = proxy.get("http://ok.example/", User_Agent=AGENT)
    assert (answer.body, "sandbox" in answer.all("Content-Security-Policy")) == (b"page", inert)
