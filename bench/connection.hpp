#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace sallyport::bench {

/// Ends the program with an error unless `holds`.
void require(bool holds, std::string_view what);

/// Connected to a port of the loopback address, or listening on a port of every address.
base::Fd open_socket(int port, bool listening);

/// A blocking connection to a proxy.
class Connection {
 public:
  explicit Connection(int port) : fd_(open_socket(port, false)) {}

  // Each takes HOST:PORT.
  void tunnel(const std::string& authority);
  void socks_tunnel(const std::string& authority);
  void start_tls(const std::string& authority, bool http2);

  /// A failure shows when the answer does not come.
  void send(std::string_view text);
  /// Returns 0 once the connection has ended.
  std::size_t read_some(std::span<char> buffer);
  /// Reads an HTTP/1 200 with a body of this size. False if the connection had been closed.
  bool receive(std::size_t body);
  void discard(std::size_t bytes);

 private:
  std::string read_exactly(std::size_t size);

  base::Fd fd_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
};

}  // namespace sallyport::bench
