#include "proxy/frontend/arrival.hpp"

#include "proxy/egress/worker.hpp"
#include "proxy/frontend/http1.hpp"
#include "proxy/frontend/http2.hpp"
#include "proxy/frontend/socks5.hpp"
#include "proxy/tls/tls_transport.hpp"

namespace sallyport::proxy {
namespace {

using policy::Reason;

Awaitable<Sequel> start_front_end(Protocol protocol, Client& client) {
  if (protocol == Protocol::http2) return serve_http2(client);
  if (protocol == Protocol::socks5) return serve_socks5(client);
  return serve_http1(client);
}

Awaitable<bool> accept_tls(Client& client) {
  Slot& slot = client.slot;
  Caller& caller = *slot.caller;
  OpenSsl<SSL> fresh = slot.worker.snapshot()->listener->session();
  const auto session = co_await start_tls(client.connection, std::move(fresh), slot.waiter,
                                          after(Clock::now(), caller.idle_time));
  if (!session) {
    // A load balancer's probe that says nothing is no request.
    if (client.connection.socket().has_spoken())
      Transaction(slot).fail(failure(Reason::tls_failed, "with the client: " + session.error()->detail));
    co_return false;
  }
  caller.certificates = peer_chain(*session);
  if (caller.certificates.empty()) co_return true;
  caller.identity.certificate = identity_names(caller.certificates.front().get());
  // A reload may have revoked it during the handshake.
  co_return slot.still_allowed();
}

/// Answers at once, without waiting for the request, so that the descriptor is free again.
void turn_away(Client& client, ListenerKind kind) {
  Transaction transaction(client.slot);
  const Failure no_room = failure(Reason::overloaded, "there is no room for another connection");
  transaction.fail(no_room);
  if (kind.tls || kind.protocol != Protocol::http1) return;
  refuse_unread_request(client, transaction, *no_room);
  client.connection.flush();
  client.connection.transport().finish_writing();
  client.connection.fill();
}

Awaitable<> serve(std::unique_ptr<Client> client, ListenerKind kind) {
  Slot& slot = client->slot;
  slot.mark_idle();
  bool ready = co_await slot.waiter.wait(never);
  if (ready && kind.tls) ready = co_await accept_tls(*client);
  if (!ready) co_return;

  Sequel sequel = kind.protocol;
  while (std::holds_alternative<Protocol>(sequel))
    sequel = co_await start_front_end(std::get<Protocol>(sequel), *client);
  if (auto* const relaying = std::get_if<Relaying>(&sequel))
    co_return start_relay(std::move(client), std::move(relaying->transaction), std::move(relaying->tunnel));

  slot.mark_idle();
  co_await prepare_to_close(client->connection, std::get<Closing>(sequel), slot.waiter,
                            Clock::now() + slot.worker.services.settings.head_time);
}

}  // namespace

void serve_connection(Worker& worker, Arrival arrival) {
  auto caller = std::make_shared<Caller>();
  caller->address = arrival.from;
  caller->identity.source = arrival.from.address.unmapped();
  if (arrival.job) caller->identity.assigned_role = arrival.job->settings.role;
  caller->job = std::move(arrival.job);
  caller->idle_time = worker.services.settings.head_time.count();

  auto client = std::make_unique<Client>(worker, std::move(caller), std::move(arrival.permit),
                                         std::move(arrival.socket));
  if (arrival.unaffordable || !client->slot.find_room()) return turn_away(*client, arrival.kind);
  Waiter& waiter = client->slot.waiter;
  if (waiter.interrupted()) return;
  // The coroutine begins with a wait, so that the scheduler runs and times all of it.
  spawn(worker.context, serve(std::move(client), arrival.kind));
  waiter.wake();
}

}  // namespace sallyport::proxy
