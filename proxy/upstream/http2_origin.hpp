#pragma once

#include "proxy/io/waiter.hpp"
#include "proxy/upstream/origin_connection.hpp"

namespace sallyport::proxy {

namespace http2 {
class Session;
class Stream;
}  // namespace http2

/// An HTTP/2 connection to an origin. Requests share it, and a coroutine of its own moves its frames.
class Http2Origin {
 public:
  /// The connection's time is charged to the tenant of `first_user`.
  static std::shared_ptr<Http2Origin> start(std::unique_ptr<OriginConnection> origin,
                                            const Waiter& first_user);

  Http2Origin(Scheduler& scheduler, const base::IpAddress& address);
  ~Http2Origin();

  bool can_open() const;
  /// Only if `can_open`.
  std::shared_ptr<http2::Stream> open();
  /// Closes it once its streams have ended.
  void retire();

  /// Whether more than one stream has been opened, so that the origin may have given up on it meanwhile.
  bool reused() const { return opened_ > 1; }
  const base::IpAddress& address() const { return address_; }

 private:
  static Awaitable<> run(std::shared_ptr<Http2Origin> self, std::unique_ptr<OriginConnection> origin);

  Waiter waiter_;
  std::unique_ptr<http2::Session> session_;
  base::IpAddress address_;
  std::uint64_t opened_ = 0;
  bool retired_ = false;
};

}  // namespace sallyport::proxy
