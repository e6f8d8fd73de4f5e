"""The caps of a tunnel, and hosts with very many rules."""
import json

from lab.proxy import allowing, sallyport

TEN_MB = bytes(10_000_000)


def upload_through_a_tunnel(proxy, origin):
    """Sends 120 MB, and returns the tunnel's audit line."""
    def swallow(wire):
        while wire.socket.recv(1 << 20):
            pass

    origin.tcp = swallow
    with proxy.tunnel("ok.example:22") as wire:
        try:
            for _ in range(12):
                wire.socket.sendall(TEN_MB)
        except ConnectionError:
            pass
    return proxy.audit()[0]


def test_a_tunnel_to_a_named_host_carries_more_than_one_bodys_default(serve, origin):
    line = upload_through_a_tunnel(serve(allowing("{host: ok.example, ports: [22], protocol: tcp}")), origin)
    assert (line["reason"], line["bytes_up"]) == (None, 120_000_000)


def test_a_tunnel_to_any_host_does_not(serve, origin):
    line = upload_through_a_tunnel(serve(allowing("{host: '*', ports: [22], protocol: tcp}")), origin)
    assert line["reason"] == "request_too_large"


def test_check_tells_a_tunnels_caps(tmp_path):
    (tmp_path / "p.yaml").write_text(allowing(
        "ok.example", "'*'", "{host: inspected.example, inspect: true}",
        "{host: written.example, limits: {request_bytes: 1MB, response_bytes: unlimited}}"))
    check = ["check", "--policy", tmp_path / "p.yaml", "--no-dns"]
    urls = [f"https://{name}.example/" for name in ("ok", "any", "written", "inspected")]
    assert [json.loads(line)["tunnel_caps"] for line in sallyport(*check, "--json", *urls).stdout.splitlines()] == [
        {"up": 10**10, "down": 10**10}, {"up": 100_065_536, "down": 1_000_065_536}, {"up": 1_065_536, "down": None},
        None]
    assert "tunnel:    1065536 bytes up and unlimited down" in sallyport(*check, urls[2]).stdout


def test_a_long_path_on_a_host_with_a_thousand_rules(serve, ca):
    rules = [f"{{host: ok.example, paths: ['/**/p{number}/**/*.json']}}" for number in range(1000)]
    proxy = serve(allowing(*rules), "--inspect-ca", ca)
    path = "http://ok.example" + "/a" * 4000 + "/p999" + "/a" * 4000
    assert proxy.get(path + "/x.json").status == 200
    assert proxy.get(path + "/x.html").refusal == (403, "path_not_allowed")
