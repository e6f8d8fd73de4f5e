#pragma once

#include <string_view>

#include "proxy/http/message.hpp"
#include "proxy/io/tenant.hpp"

namespace sallyport::proxy::http {

/// Bytes to and from the peer, with heads and framing. HTTP/2's heads count as they are before compression.
struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// The bodies of one request and its response, on either side of the proxy and in any version of HTTP.
/// Nothing here waits. Whoever owns the stream is woken when there is something new.
class Stream {
 public:
  enum class Input {
    open,
    complete,
    /// A body with no framing has ended with its TLS connection, but with no closure alert.
    unconfirmed,
    malformed,
    cut_short,
  };

  virtual ~Stream() = default;

  /// Reads once. True if that brought anything new.
  virtual bool receive() = 0;
  /// The next run of content, or an empty one if none is at hand. It holds until the next call of either.
  virtual std::string_view take_content() = 0;
  /// It stays `open` until all of the content has been taken.
  virtual Input input() const = 0;
  /// The lines of the trailers, once the input is complete.
  virtual std::string_view trailers() const = 0;
  /// Fits the buffer for incoming content to the tenant's share. `backed_up`: what was taken has not left.
  virtual void pace(const Tenant& tenant, bool backed_up) = 0;

  // These two only queue. Nothing leaves before `flush`.
  virtual void send_content(std::string_view content) = 0;
  virtual void send_end(const FieldList& trailers, bool confirmed) = 0;
  /// True if anything left, or if sending has just failed. After that, what is sent is discarded.
  virtual bool flush() = 0;
  virtual bool flushed() const = 0;
  virtual bool output_failed() const = 0;

  /// What has been queued and received since the previous call.
  Traffic take_traffic() { return std::exchange(traffic_, {}); }

 protected:
  Traffic traffic_;
};

}  // namespace sallyport::proxy::http
