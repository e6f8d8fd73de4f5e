#pragma once

#include "proxy/server/listeners.hpp"

/// Restarting under systemd with no gap. It keeps the listeners open between two processes, and the old one
/// drains while the new one serves.
namespace sallyport::proxy::systemd {

/// The sockets that socket activation or the descriptor store has passed to this process.
std::vector<Listener> take_passed_sockets();

/// Replaces what the unit's descriptor store holds.
void store_sockets(const std::vector<Listener>& listeners);
void clear_store();

/// Returns only in a child, which is the proxy from now on. The parent stays as the process that systemd
/// waits for. It passes SIGHUP on, and exits as the child does; but at SIGTERM it exits at once, and the
/// child drains. Call it before any thread starts.
base::Status continue_in_child();

}  // namespace sallyport::proxy::systemd
