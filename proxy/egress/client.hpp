#pragma once

#include "proxy/egress/slot.hpp"
#include "proxy/io/connection.hpp"

namespace sallyport::proxy {

/// One connection from a client.
struct Client {
  Client(Worker& worker, std::shared_ptr<Caller> caller, ConnectionPermit permit, base::Fd socket)
      : slot(worker, std::move(caller), std::move(permit)),
        connection(std::make_unique<Socket>(slot.waiter.context(), std::move(socket), slot.waiter)) {}

  // In this order, so that the socket has closed when the slot is given back.
  Slot slot;
  Connection connection;
};

}  // namespace sallyport::proxy
