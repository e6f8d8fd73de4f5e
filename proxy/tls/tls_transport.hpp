#pragma once

#include "proxy/io/connection.hpp"
#include "proxy/io/failure.hpp"
#include "proxy/io/waiter.hpp"
#include "proxy/tls/openssl.hpp"

namespace sallyport::proxy {

/// Runs the handshake that `session` is set up for, after which the connection reads and writes through TLS.
/// Returns the session, which the connection now owns.
Awaitable<Result<SSL*>> start_tls(Connection& connection, OpenSsl<SSL> session, Waiter& waiter,
                                  TimePoint deadline);

}  // namespace sallyport::proxy
