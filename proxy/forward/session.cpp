#include "proxy/forward/session.hpp"

#include "base/crypto.hpp"
#include "proxy/forward/exchange.hpp"
#include "proxy/forward/relay.hpp"
#include "proxy/forward/tunnel.hpp"
#include "proxy/tls/tls_stream.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;
using policy::Reason;
using policy::Refusal;
using policy::Url;
using Scan = http::HeadScanner::Status;

/// How long a draining proxy waits for a request that may already be on its way.
constexpr auto drain_grace = 1s;
constexpr auto linger_time = 30s;
constexpr auto linger_idle_time = 2s;

/// Anything but valid Basic credentials is a wrong token. Some clients send ":" when they have none.
std::optional<policy::Identity::Token> token_of(const http::RequestHead& head) {
  const auto field = head.find("proxy-authorization");
  if (!field) return std::nullopt;
  if (!base::starts_with_ignoring_case(*field, "Basic ") || head.count("proxy-authorization") > 1)
    return policy::Identity::Token();
  const std::string pair = base::from_base64(base::trim(field->substr(6))).value_or("");
  if (pair == ":") return std::nullopt;
  std::string_view token = pair;
  const std::string_view role = base::take_until(token, ':');
  return policy::Identity::Token{std::string(role), base::sha256_hex(token)};
}

base::Result<Url, Refusal> url_inside(const Url& origin, const http::RequestHead& head) {
  const std::string_view target = head.target();
  auto url = target.starts_with('/')
                 ? Url{origin.tls, origin.authority, std::string(target.substr(0, target.find('#')))}
                 : Url::parse_request_target(target);
  if (!url) return url;
  const auto host = head.find("host");
  const auto named = host ? policy::Authority::parse(*host, origin.authority.port) : origin.authority;
  if (!named) return named.error();
  if (*named != origin.authority || !url->same_origin(origin)) return Refusal{Reason::host_mismatch};
  return url;
}

base::Result<Url, Refusal> url_of(const Client& client, const http::RequestHead& head) {
  // Some servers take "connect" for CONNECT, and would open a tunnel that nobody has judged.
  if (base::equals_ignoring_case(head.method(), "CONNECT"))
    return Refusal{Reason::bad_request, "a tunnel cannot be opened here"};
  if (client.enclosure) return url_inside(client.enclosure->origin, head);
  if (!head.target().starts_with('/')) return Url::parse_request_target(head.target());
  return Refusal{Reason::bad_request, "this is a proxy; set it as HTTP_PROXY, or use curl -x"};
}

/// Reads up to the end of a head. With `incomplete`, the client has gone or is out of time.
Task<Scan> await_head(Client& client, http::HeadScanner& scanner) {
  Peer& peer = client.peer;
  client.mark_silent();
  const TimePoint end = client.enclosure ? client.enclosure->deadline : never;
  TimePoint deadline = std::min(end, after(client.silent_since(), client.idle_time));
  bool begun = false;
  // Even a client that always has its next request ready has to let others run.
  bool in_time = co_await client.waiter.next_round(true, end);
  while (in_time) {
    peer.flush();
    // One that does not read its answers is not read from.
    bool moved = false;
    if (peer.flushed()) {
      Scan scan = scanner.scan(peer.input());
      moved = scan == Scan::incomplete && peer.fill();
      if (moved) scan = scanner.scan(peer.input());
      if (scan != Scan::incomplete || peer.input_over() || peer.output_failed()) co_return scan;
    }
    if (!begun && scanner.started()) {
      begun = true;
      deadline = Clock::now() + client.worker.services.settings.head_time;
    }
    if (!begun && client.worker.draining()) deadline = std::min(deadline, Clock::now() + drain_grace);
    if (!moved) peer.shrink(4096);
    in_time = co_await client.waiter.next_round(moved, deadline);
  }
  co_return Scan::incomplete;
}

Next refuse_unreadable(Client& client, Passage& passage, Scan scan) {
  if (scan == Scan::incomplete) {
    passage.fail(client.peer.input_over() ? Reason::client_closed : client.waiter.why(),
                 "the request's head is incomplete");
    return refuse(client, passage, nullptr, Next::close);
  }
  passage.fail(scan == Scan::too_large ? Reason::headers_too_large : Reason::bad_request);
  return refuse(client, passage, nullptr, Next::linger,
                scan == Scan::not_http ? "this is not HTTP; the proxy's URL should start with http://" : "");
}

/// `connect_only` is set after a challenge to a CONNECT, since late bytes for that tunnel could look like a
/// request.
Task<Next> serve_head(Client& client, Passage& passage, std::unique_ptr<http::RequestHead>& head,
                      bool connect_only) {
  auto url = connect_only ? Refusal{Reason::bad_request, "only another CONNECT may follow a refused one"}
                          : url_of(client, *head);
  if (!url) {
    passage.fail(url.error().reason);
    if (client.enclosure) passage.attribute_to({client.enclosure->origin, std::string(head->method())});
    co_return refuse(client, passage, head.get(), Next::linger, url.error().detail);
  }
  if (client.enclosure && client.enclosure->deposit) {
    // An older share has run out by itself. Giving it back would let a client save up for a burst.
    if (Clock::now() < client.enclosure->opened + 1s) client.enclosure->deposit->give_back();
    client.enclosure->deposit.reset();
    if (client.job) client.job->refund_request();
  }
  co_return co_await exchange(client, passage, *head, *std::move(url));
}

std::optional<Next> read_head(Client& client, Passage& passage, Scan scan, std::size_t size,
                              http::RequestHead& head) {
  if (scan != Scan::complete) return refuse_unreadable(client, passage, scan);
  if (const base::Status parsed = head.parse(client.peer.input().substr(0, size)); !parsed) {
    passage.fail(Reason::bad_request, parsed.error().message);
    return refuse(client, passage, nullptr, Next::linger, parsed.error().message);
  }
  client.peer.consume(size);
  if (!client.enclosure) client.identity.token = token_of(head);
  return std::nullopt;
}

Task<bool> accept_tls(Client& client) {
  OpenSsl<SSL> fresh = client.worker.snapshot()->listener->session();
  const auto session =
      co_await start_tls(client.peer, std::move(fresh), client.waiter, after(Clock::now(), client.idle_time));
  if (!session) {
    // A load balancer's probe that says nothing is no request.
    if (client.peer.socket().has_spoken())
      Passage(client).fail(Reason::tls_failed, "with the client: " + session.error().message);
    co_return false;
  }
  client.certificates = peer_chain(*session);
  if (client.certificates.empty()) co_return true;
  client.identity.certificate = identity_names(client.certificates.front().get());
  // A reload may have revoked it during the handshake.
  co_return client.still_allowed();
}

Task<bool> close(Client& client, Next next) {
  Peer& peer = client.peer;
  client.mark_silent();
  const bool sent =
      co_await peer.flush_all(client.waiter, Clock::now() + client.worker.services.settings.head_time);
  if (!sent || next == Next::reset) co_return co_await prepare_reset(peer, client.waiter);
  if (next == Next::close && peer.is_plain()) co_return true;
  peer.stream().finish_writing();
  const TimePoint end = Clock::now() + linger_time;
  TimePoint quiet_at = Clock::now() + linger_idle_time;
  for (bool in_time = next == Next::linger; in_time && !peer.input_over();) {
    const bool moved = peer.fill();
    peer.consume(peer.input().size());
    if (moved) quiet_at = Clock::now() + linger_idle_time;
    in_time = co_await client.waiter.next_round(moved, std::min(end, quiet_at));
  }
  co_return true;
}

/// Answers at once, without waiting for the request, so that the descriptor is free again.
void turn_away(Client& client, bool tls) {
  Passage passage(client);
  passage.fail(Reason::overloaded, "there is no room for another connection");
  if (tls) return;
  refuse(client, passage, nullptr, Next::close);
  client.peer.flush();
  client.peer.stream().finish_writing();
  client.peer.fill();
}

}  // namespace

Detached serve_connection(Worker& worker, std::unique_ptr<Arrival> arrival) {
  const bool tls = arrival->tls;
  const bool unaffordable = arrival->unaffordable;
  Client client(worker, std::move(*arrival));
  arrival.reset();
  if (unaffordable || !client.find_room()) co_return turn_away(client, tls);

  bool ready = true;
  if (tls) ready = co_await accept_tls(client);
  if (!ready) co_return;

  Next next = Next::keep;
  for (bool connect_only = false; next == Next::keep;) {
    http::HeadScanner scanner;
    const Scan scan = co_await await_head(client, scanner);
    if (scan == Scan::incomplete && !scanner.started()) break;
    Passage passage(client);
    auto head = std::make_unique<http::RequestHead>();
    if (const auto refused = read_head(client, passage, scan, scanner.size(), *head)) {
      next = *refused;
    } else if (head->method() == "CONNECT" && !client.enclosure) {
      next = co_await tunnel(client, passage, head);
      connect_only = !client.enclosure;
    } else {
      next = co_await serve_head(client, passage, head, connect_only);
    }
  }
  co_await close(client, next == Next::keep ? Next::close : next);
}

}  // namespace sallyport::proxy
