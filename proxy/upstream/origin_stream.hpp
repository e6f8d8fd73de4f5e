#pragma once

#include "proxy/http/stream.hpp"
#include "proxy/io/failure.hpp"
#include "proxy/upstream/upstream.hpp"

namespace sallyport::proxy {

/// The origin's side of one request. Destroying it before the response is complete cancels the request.
class OriginStream {
 public:
  /// When a request that got no answer at all may be sent again.
  enum class Retry {
    unsafe,
    /// The origin may have closed an idle connection just as we used it.
    if_idempotent,
    /// The origin has said that it did not act on it.
    always,
    over_http1,
  };

  /// `user` is woken when there is something new.
  static std::unique_ptr<OriginStream> open(Upstream upstream, Wakeable& user);

  virtual ~OriginStream() = default;

  virtual http::Stream& body() = 0;
  /// It only queues; `body().flush()` sends.
  virtual void send_head(const http::OutgoingRequest& request) = 0;
  /// True if a head had arrived, and is now in `head`. After the final one, the body follows.
  virtual Result<bool> take_head(http::ResponseHead& head, std::string_view method) = 0;
  /// Whether nothing more will arrive.
  virtual bool is_closed() const = 0;
  /// Whether any of a response has arrived.
  virtual bool has_spoken() const = 0;
  virtual Retry retry() const = 0;
  /// The HTTP/2 error code with which the origin has reset the stream.
  virtual std::optional<std::uint32_t> reset_code() const { return std::nullopt; }
  /// Gives up the connection if it is this stream's alone. The stream is of no use afterwards.
  virtual OwnConnection release_connection() { return nullptr; }
};

}  // namespace sallyport::proxy
