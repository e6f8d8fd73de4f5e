#pragma once

#include "base/ip.hpp"
#include "proxy/io/connection.hpp"

namespace sallyport::proxy {

/// A connection to an origin that has one user at a time: a tunnel, or an HTTP/1 request.
struct OriginConnection {
  Connection connection;
  /// The judged address that it leads to.
  base::IpAddress address;
  /// Whether it has been idle, so that the origin may have given up on it.
  bool reused = false;
};

}  // namespace sallyport::proxy
