#pragma once

#include "proxy/forward/replies.hpp"

namespace sallyport::proxy {

/// Passes bytes both ways, under the tunnel's caps, until both sides have finished or one fails. What either
/// has sent already goes first; the origin's part must have been counted. With a `credential`, the origin's
/// bytes are WebSocket frames to mask it in.
Task<Next> relay(Client& client, Passage& passage, Peer& origin,
                 const std::shared_ptr<const Credential>& credential);

/// Gives written bytes a moment to reach the peer, then makes closing send a reset, which discards the rest.
Task<bool> prepare_reset(Peer& peer, Waiter& waiter);

}  // namespace sallyport::proxy
