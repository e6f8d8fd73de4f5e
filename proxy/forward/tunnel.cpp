#include "proxy/forward/tunnel.hpp"

#include "proxy/forward/bodies.hpp"
#include "proxy/forward/relay.hpp"
#include "proxy/tls/first_bytes.hpp"
#include "proxy/tls/tls_stream.hpp"

namespace sallyport::proxy {
namespace {

using policy::Reason;
using Kind = FirstBytes::Kind;

/// Judges the target and dials it, unless it is to be inspected. Returns what to do if there is no tunnel.
Task<std::optional<Next>> establish(Client& client, Passage& passage, const http::RequestHead& head,
                                    std::unique_ptr<Upstream>& upstream) {
  auto authority = policy::Authority::parse(head.target());
  if (!authority || head.framing().has_content()) {
    passage.fail(Reason::bad_request);
    co_return refuse(client, passage, &head, Next::linger,
                     authority ? "a CONNECT has no body" : authority.error().detail);
  }
  bool open = passage.admit({{false, *std::move(authority)}, "CONNECT", policy::Request::Kind::tunnel});
  const bool inspected = open && passage.terms().inspect;
  if (inspected && !client.worker.services.ca)
    open = passage.fail(Reason::inspection_required, "the proxy was started without --inspect-ca");
  if (open) open = co_await passage.locate();
  if (open && !inspected) upstream = co_await passage.connect();
  if (!passage.failed()) co_return std::nullopt;
  // Bytes behind a refused CONNECT were meant for the tunnel, and must never be read as a request.
  const bool may_retry =
      passage.reason() == Reason::auth_required && head.keeps_alive() && client.peer.input().empty();
  co_return refuse(client, passage, &head, may_retry ? Next::keep : Next::linger);
}

bool names_host(const std::optional<std::string>& server_name, const policy::Host& host) {
  if (!server_name) return host.address().has_value();
  // No parsing: a server would not read "0x7f.1" or "%61" as we do.
  std::string_view name = *server_name;
  if (name.ends_with('.')) name.remove_suffix(1);
  return base::equals_ignoring_case(name, host.text());
}

/// Waits until it is clear what the tunnel carries. `incomplete` means that it has ended or failed.
Task<Kind> await_first_bytes(Client& client, Passage& passage, Peer* origin) {
  FirstBytes first;
  Peer& peer = client.peer;
  TimePoint deadline = std::min(passage.deadline(), after(Clock::now(), passage.limits().idle_time));
  Kind kind = first.classify(peer.input());
  client.mark_silent();
  while (kind == Kind::incomplete && !passage.failed()) {
    bool moved = peer.flush();
    moved |= peer.fill();
    if (moved) kind = first.classify(peer.input());
    if (kind != Kind::incomplete) break;
    if (origin != nullptr) moved |= read_origin(passage, *origin);
    // A server that speaks first speaks neither TLS nor HTTP; nor does a client that has said all it will.
    if ((origin != nullptr && !origin->input().empty()) || (peer.input_over() && !peer.input().empty()))
      kind = Kind::other;
    if (kind == Kind::other || peer.input_over() || (origin != nullptr && origin->input_over())) break;
    if (!peer.input().empty())
      deadline = std::min(deadline, Clock::now() + client.worker.services.settings.head_time);
    const bool in_time = co_await client.waiter.next_round(moved, deadline);
    if (!in_time) passage.fail(client.waiter.why(), "while waiting for the tunnel's first bytes");
  }
  client.mark_busy();
  if (kind == Kind::ambiguous_tls ||
      (kind == Kind::tls && !names_host(first.server_name(), passage.request().url.authority.host))) {
    passage.fail(Reason::sni_mismatch, first.server_name()
                                           ? "the server name is " + base::quote(*first.server_name())
                                           : "there is no single server name");
  }
  co_return passage.failed() ? Kind::incomplete : kind;
}

/// From here on the session reads requests for the tunnel's host.
Task<Next> enclose(Client& client, Passage& passage, std::unique_ptr<Upstream> upstream, bool tls) {
  const TimePoint deadline = Clock::now() + client.worker.services.settings.head_time;
  const bool answered = co_await client.peer.flush_all(client.waiter, deadline);
  if (!answered) co_return Next::close;
  if (upstream) passage.release(std::move(upstream));
  if (tls) {
    OpenSsl<SSL> session = client.worker.services.ca->session_for(passage.request().url.authority.host);
    const auto secured = co_await start_tls(client.peer, std::move(session), client.waiter, deadline);
    if (!secured) {
      passage.fail(Reason::tls_failed,
                   "with the client, which may not trust the inspection CA: " + secured.error().message);
      co_return Next::close;
    }
  }
  client.enclosure = std::make_unique<Enclosure>(Enclosure{
      {tls, passage.request().url.authority}, passage.rate_share(), Clock::now(), passage.deadline()});
  co_return Next::keep;
}

}  // namespace

Task<Next> tunnel(Client& client, Passage& passage, std::unique_ptr<http::RequestHead>& head) {
  std::unique_ptr<Upstream> upstream;
  const std::optional<Next> refused = co_await establish(client, passage, *head, upstream);
  if (refused) co_return *refused;
  head.reset();
  passage.set_status(200);
  client.peer.output() += "HTTP/1.1 200 Connection established\r\n\r\n";
  client.peer.flush();

  // What a parent proxy sent along with its answer.
  if (upstream) passage.count(0, upstream->peer.input().size());
  Kind kind = Kind::other;
  if (!upstream || !passage.terms().any_protocol)
    kind = co_await await_first_bytes(client, passage, upstream ? &upstream->peer : nullptr);
  if (kind == Kind::incomplete) co_return Next::close;
  if (kind == Kind::http || (kind == Kind::tls && !upstream))
    co_return co_await enclose(client, passage, std::move(upstream), kind == Kind::tls);
  if (kind == Kind::other &&
      !(upstream ? passage.admit_as_raw() : passage.fail(Reason::protocol_not_allowed)))
    co_return Next::close;
  const std::shared_ptr<const Credential> no_credential;
  co_return co_await relay(client, passage, upstream->peer, no_credential);
}

}  // namespace sallyport::proxy
