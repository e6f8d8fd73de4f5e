#pragma once

#include "proxy/http2/session.hpp"
#include "proxy/io/connection.hpp"

namespace sallyport::proxy::http2 {

/// Moves frames between a connection and its session, a bounded amount each way. True if any moved.
bool pump(Connection& connection, Session& session);

/// Whether the connection is of no more use, and all that came on it has been read.
bool is_over(const Connection& connection, const Session& session);

}  // namespace sallyport::proxy::http2
