#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace sallyport::proxy {

/// The result of a non-blocking operation. After `blocked`, a wake-up will say when to try again.
struct Io {
  enum Status : std::uint8_t { done, blocked, ended, failed };

  Status status;
  std::size_t bytes = 0;
};

class Socket;

/// A socket, or TLS over a transport.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual Io read(std::span<char> space) = 0;
  virtual Io write(std::string_view bytes) = 0;
  /// Tells the peer that nothing more will be written.
  virtual Io finish_writing() = 0;
  /// Whether the input has ended with no TLS closure alert, so that anyone on the way could have cut it.
  virtual bool ended_without_alert() const { return false; }
  /// The socket at the bottom, which is this transport itself unless there is TLS.
  virtual Socket& socket() = 0;
};

}  // namespace sallyport::proxy
