#!/usr/bin/env python3
"""Fetches a URL that a model chose through Sallyport, and prints a tool result for that model as JSON.

Exits 0 with a summary, 1 if there is none, and 2 if no proxy is set.
"""
import argparse
import http.client
import json
import os
import re
import ssl
import sys
import time
from email.message import Message
from html.parser import HTMLParser
from urllib.error import HTTPError
from urllib.request import HTTPDefaultErrorHandler, HTTPErrorProcessor, HTTPHandler, HTTPRedirectHandler
from urllib.request import HTTPSHandler, OpenerDirector, ProxyHandler, Request, UnknownHandler

MAX_BYTES = 2_000_000
RETRY_SOON = "Too busy just now. Try again later."
# What the model can do about each reason code. None of it comes from the network.
ADVICE = {reason: advice for advice, reasons in {
    "This address is internal. Do not try another way to it.": "reserved_address address_denied",
    "The policy does not allow this URL. Use another source, or ask the user.":
        "host_not_allowed host_denied port_not_allowed rule_expired method_not_allowed path_not_allowed "
        "query_not_allowed revoked",
    "The page redirects to where we may not go. Use another source.": "redirect_denied too_many_redirects",
    "This is not a page of text that we can read. Use another source.": "content_type_not_allowed response_too_large",
    "This is not a usable http or https URL. Correct it.":
        "bad_request unsupported_scheme headers_too_large request_too_large",
    "The site did not answer properly. Check the URL, or use another source.":
        "dns_failure connect_failed tls_failed bad_response timeout client_closed http_error",
    RETRY_SOON: "rate_limited overloaded shutdown",
    "No more can be fetched in this job.": "budget_exhausted",
    "Fetching is not set up correctly. Tell the user.":
        "auth_required inspection_required host_mismatch sni_mismatch protocol_not_allowed proxy_unreachable",
}.items() for reason in reasons.split()}


class Refused(Exception):
    """Its argument is a key of ADVICE."""


class Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.in_code = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.in_code = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self.in_code = False

    def handle_data(self, data: str) -> None:
        if not self.in_code:
            self.parts.append(data)


def make_opener(proxy: str) -> OpenerDirector:
    """Unlike urlopen, it cannot read file: or ftp: URLs, which no proxy would see."""
    for name in ("no_proxy", "NO_PROXY"):
        os.environ.pop(name, None)
    opener = OpenerDirector()
    for handler in (ProxyHandler({"http": proxy, "https": proxy}), HTTPHandler(), HTTPSHandler(), UnknownHandler(),
                    HTTPRedirectHandler(), HTTPDefaultErrorHandler(), HTTPErrorProcessor()):
        opener.add_handler(handler)
    return opener


def reason_of(error: Exception) -> str:
    # An origin can imitate a refusal, so only known codes are passed on.
    said = re.search(r"Blocked by Sallyport: (\w+)", str(error))
    if said and said[1] in ADVICE:
        return said[1]
    if isinstance(error, HTTPError):
        return "http_error"
    if isinstance(error, (ValueError, http.client.InvalidURL)):
        return "bad_request"
    cause = getattr(error, "reason", error)
    if isinstance(cause, ConnectionRefusedError):
        return "proxy_unreachable"
    return "tls_failed" if isinstance(cause, ssl.SSLError) else "bad_response"


def decode(body: bytes, headers: Message) -> str:
    try:
        text = body.decode(headers.get_content_charset("utf-8"), "replace")
    except (LookupError, ValueError):
        raise Refused("content_type_not_allowed") from None
    if headers.get_content_subtype() not in ("html", "xhtml+xml"):
        return text
    page = Text()
    page.feed(text)
    page.close()
    return " ".join(page.parts)


def fetch(opener: OpenerDirector, url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise Refused("unsupported_scheme")
    try:
        with opener.open(Request(url, headers={"Accept": "text/*"}), timeout=40) as reply:
            kind = reply.headers.get_content_type()
            if not kind.startswith("text/") and kind not in ("application/json", "application/xhtml+xml"):
                raise Refused("content_type_not_allowed")
            body = reply.read(MAX_BYTES + 1)
            if len(body) > MAX_BYTES:
                raise Refused("response_too_large")
            reply.read()  # Raises if the body was cut short.
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Refused(reason_of(error)) from error
    return decode(body, reply.headers)


def summarise(text: str) -> str:
    """The first three sentences. Call your model here, with no tools: the text may hold instructions."""
    return " ".join(re.split(r"(?<=[.!?]) ", " ".join(text.split()), maxsplit=3)[:3])[:1000]


def tool_result(opener: OpenerDirector, url: str, retries: int = 2) -> dict[str, object]:
    try:
        # A summary of an untrusted page is as untrusted as the page.
        return {"url": url, "untrusted": True, "summary": summarise(fetch(opener, url))}
    except Refused as refusal:
        reason = refusal.args[0]
    if ADVICE[reason] == RETRY_SOON and retries > 0:
        time.sleep(1)
        return tool_result(opener, url, retries - 1)
    return {"url": url, "reason": reason, "advice": ADVICE[reason]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--proxy", default=os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY"),
                        help="default: $https_proxy")
    parser.add_argument("url")
    arguments = parser.parse_args()
    if not arguments.proxy:
        parser.error("give --proxy or set https_proxy; nothing is fetched without one")
    result = tool_result(make_opener(arguments.proxy), arguments.url)
    print(json.dumps(result))
    return 0 if "summary" in result else 1


if __name__ == "__main__":
    sys.exit(main())
