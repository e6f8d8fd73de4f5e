#pragma once

#include "proxy/frontend/sequel.hpp"

namespace sallyport::proxy {

/// Serves HTTP/2 inside an inspected tunnel. Each stream is a request of its own, in a slot of its own.
Awaitable<Sequel> serve_http2(Client& client);

}  // namespace sallyport::proxy
