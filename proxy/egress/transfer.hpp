#pragma once

#include "proxy/egress/admission.hpp"
#include "proxy/io/awaitable.hpp"
#include "proxy/upstream/upstream.hpp"

namespace sallyport::proxy {

/// The kind of upstream that a transfer needs.
struct UpstreamNeeds {
  enum class Kind : std::uint8_t { none, tunnel, http1, any_http };

  Kind kind;
  /// A connection from the pool will not do.
  bool fresh = false;
  /// The request cannot be sent twice, so the kernel is asked whether a pooled connection is still open.
  bool checked = false;
};

/// What the path carries: an HTTP exchange, or a tunnel.
class Transfer {
 public:
  /// Where to go next, after a redirect or for a second try. Empty when the transfer is over.
  using NextRoute = Result<std::optional<Route>>;

  virtual ~Transfer() = default;

  /// Applies the checks that need no origin. False if the client has been answered, and needs none.
  virtual Result<bool> screen(const Admission& admission) = 0;
  virtual UpstreamNeeds needs(const Admission& admission) const = 0;
  virtual Awaitable<NextRoute> relay(const Route& route, Upstream upstream) = 0;
};

}  // namespace sallyport::proxy
