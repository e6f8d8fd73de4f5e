#pragma once

#include "proxy/egress/transaction.hpp"
#include "proxy/io/connection.hpp"

namespace sallyport::proxy {

/// Passes bytes both ways, under the tunnel's caps, until both sides have finished or one fails. Both are
/// then ready to be closed. What either has sent already goes first; the origin's part must have been
/// counted. With a `credential`, the origin's bytes are WebSocket frames to mask it in.
Awaitable<Failure> relay_bytes(Transaction& transaction, const Admission& admission, Connection& client,
                               Connection& origin, const std::shared_ptr<const Credential>& credential);

}  // namespace sallyport::proxy
