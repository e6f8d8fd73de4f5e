#pragma once

#include "proxy/path/client.hpp"

namespace sallyport::proxy {

/// Serves a client's connection, request after request, until it closes. Call it on the worker's thread.
Detached serve_connection(Worker& worker, std::unique_ptr<Arrival> arrival);

}  // namespace sallyport::proxy
