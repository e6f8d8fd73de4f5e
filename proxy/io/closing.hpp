#pragma once

#include "proxy/io/connection.hpp"
#include "proxy/io/waiter.hpp"

namespace sallyport::proxy {

/// How to end a connection.
enum class Closing : std::uint8_t {
  orderly,
  /// The peer may still be sending, and closing at once could destroy our last bytes before they are read.
  lingering,
  /// With no TLS closure alert, to pass on an origin's own lack of one.
  without_alert,
  /// So that the peer sees an error, where an ordinary end would pass for the end of the content.
  reset,
};

/// Waits until all of the output is written. False if it cannot be.
Awaitable<bool> flush_all(Connection& connection, Waiter& waiter, TimePoint deadline);

/// Writes what is left, until `deadline`, and does all that has to come before the socket is closed.
Awaitable<> prepare_to_close(Connection& connection, Closing closing, Waiter& waiter, TimePoint deadline);

}  // namespace sallyport::proxy
