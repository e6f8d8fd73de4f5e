#pragma once

#include "proxy/egress/headers.hpp"
#include "proxy/http/stream.hpp"
#include "proxy/io/failure.hpp"

namespace sallyport::proxy {

/// A request's body on its way to the origin, under its cap. The start of it is kept, for a retry or a 307.
class Upload {
 public:
  Upload(http::Stream& client, const http::Framing& framing) : client_(client), framing_(framing) {}

  /// Refuses a body that is known to be past the cap.
  Failure check_size(const policy::Limits& limits) const;
  /// Queues what earlier attempts have sent, behind a new head.
  void restart(http::Stream& origin);
  /// Queues what has arrived, and returns whether there was any.
  Result<bool> pass_on(http::Stream& origin, const policy::Limits& limits, const RequestRules& rules);
  /// For a redirect that turns the request into a GET.
  void abandon() { abandoned_ = true; }

  bool abandoned() const { return abandoned_; }
  bool has_content() const { return !abandoned_ && framing_.has_content(); }
  /// Whether its end has been queued for the current origin.
  bool finished() const { return finished_; }
  /// Whether it could be sent again from the start.
  bool repeatable() const { return abandoned_ || bytes_ == copy_.size(); }

 private:
  void finish(http::Stream& origin, const RequestRules& rules);

  http::Stream& client_;
  http::Framing framing_;
  std::uint64_t bytes_ = 0;
  std::string copy_;
  bool abandoned_ = false;
  bool finished_ = false;
};

}  // namespace sallyport::proxy
