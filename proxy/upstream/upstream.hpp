#pragma once

#include <memory>
#include <variant>

#include "proxy/upstream/origin_connection.hpp"

namespace sallyport::proxy {

class Http2Origin;

using OwnConnection = std::unique_ptr<OriginConnection>;
using SharedConnection = std::shared_ptr<Http2Origin>;

/// A way to an origin: none, a connection for one user, or an HTTP/2 connection with room for a stream.
using Upstream = std::variant<std::monostate, OwnConnection, SharedConnection>;

}  // namespace sallyport::proxy
