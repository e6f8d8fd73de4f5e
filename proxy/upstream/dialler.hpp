#pragma once

#include "policy/policy.hpp"
#include "proxy/io/failure.hpp"
#include "proxy/io/waiter.hpp"
#include "proxy/upstream/network.hpp"
#include "proxy/upstream/origin_connection.hpp"

namespace sallyport::proxy {

using Dialled = Result<std::unique_ptr<OriginConnection>>;

/// Connects to one of the judged addresses, directly or through the parent proxy. Nothing else in the proxy
/// connects to an origin, and this takes no name, so no connection can skip the judgement or resolve a second
/// time.
Awaitable<Dialled> dial(Network& network, Waiter& waiter, const policy::Destination& destination,
                        TimePoint deadline);

}  // namespace sallyport::proxy
