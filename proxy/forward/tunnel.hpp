#pragma once

#include "proxy/forward/replies.hpp"

namespace sallyport::proxy {

/// Serves a CONNECT. `Next::keep` with `client.enclosure` set means that the tunnel's contents are requests.
/// `head` is freed as soon as it is not needed, since a tunnel may stay open for a day.
Task<Next> tunnel(Client& client, Passage& passage, std::unique_ptr<http::RequestHead>& head);

}  // namespace sallyport::proxy
