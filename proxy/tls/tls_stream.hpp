#pragma once

#include <memory>
#include <string>

#include "proxy/io/peer.hpp"
#include "proxy/tls/openssl.hpp"

namespace sallyport::proxy {

/// Runs the handshake that `session` is set up for, after which `peer` reads and writes through TLS.
/// Returns the session, which the peer now owns.
Task<base::Result<SSL*>> start_tls(Peer& peer, OpenSsl<SSL> session, Waiter& waiter, TimePoint deadline);

}  // namespace sallyport::proxy
