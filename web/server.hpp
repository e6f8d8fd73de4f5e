#pragma once

#include <memory>

#include "base/fd.hpp"
#include "base/units.hpp"
#include "web/message.hpp"

namespace sallyport::web {

struct ServerOptions {
  /// PEM files. Without them the server speaks plain HTTP.
  std::string tls_certificate;
  std::string tls_key;

  /// A newcomer past this limit displaces the oldest connection of the principal that holds the most.
  /// Connections that are idle, or have claimed no share, count as one more principal's.
  std::size_t max_connections = 256;
  /// How many requests one principal may have under way; see `Request::claim_share`.
  std::size_t principal_share = 64;

  /// For a new connection's handshake and first head together.
  base::Duration head_time = std::chrono::seconds(10);
  /// From a response to the end of the next head.
  base::Duration keep_alive_time = std::chrono::seconds(60);
  /// How long a body may stand still, in either direction.
  base::Duration stall_time = std::chrono::seconds(60);

  /// The answer to what is not HTTP/1, or has a head of more than 16 KiB.
  Response bad_request{400, "the request is malformed\n"};
};

/// HTTP/1.1 for our own endpoints. One thread serves the sockets, and each request's handler has another.
/// Those threads inherit the signal mask of the one that starts the server.
class Server {
 public:
  /// Serves a TCP socket that is listening already. Fails only for TLS files that cannot be used.
  static base::Result<std::unique_ptr<Server>> start(base::Fd listener, ServerOptions options,
                                                     Handler handler);

  /// Closes every connection at once, and waits only for the handlers to return.
  virtual ~Server() = default;

  /// Closes the listener. Each connection that is open still gets the answer to its next request.
  virtual void stop_accepting() = 0;

  /// Stops accepting and closes idle connections. Calls `on_drained`, from the server's thread, once the
  /// requests under way are answered.
  virtual void drain(std::function<void()> on_drained) = 0;
};

}  // namespace sallyport::web
