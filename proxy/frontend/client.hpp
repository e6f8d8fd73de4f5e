#pragma once

#include <variant>

#include "proxy/egress/tunnel_transfer.hpp"
#include "proxy/io/closing.hpp"

namespace sallyport::proxy {

enum class Protocol : std::uint8_t { http1, http2, socks5 };

/// What a front end leaves a connection to: another front end, or its end.
using Sequel = std::variant<Closing, Protocol>;

/// One connection from a client.
struct Client {
  Client(Worker& worker, std::shared_ptr<Caller> caller, ConnectionPermit permit, base::Fd socket)
      : slot(worker, std::move(caller), std::move(permit)),
        connection(std::make_unique<Socket>(slot.waiter.context(), std::move(socket), slot.waiter)) {}

  // In this order, so that the socket has closed when the slot is given back.
  Slot slot;
  Connection connection;
};

/// For a tunnel that the client has been told is open.
inline Sequel sequel_of(TunnelTransfer::Stage stage) {
  using enum TunnelTransfer::Stage;
  if (stage == http1_inside) return Protocol::http1;
  if (stage == http2_inside) return Protocol::http2;
  return stage == relayed ? Closing::prepared : Closing::orderly;
}

}  // namespace sallyport::proxy
