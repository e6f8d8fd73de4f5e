#pragma once

#include "proxy/path/pool.hpp"
#include "proxy/path/services.hpp"

namespace sallyport::proxy {

using Dialled = base::Result<std::unique_ptr<Upstream>, policy::Refusal>;

/// Connects to one of the judged addresses, directly or through the parent proxy. Nothing else in the proxy
/// connects anywhere, and this takes no name, so no connection can skip the judgement or resolve a second
/// time.
Task<Dialled> dial(Services& services, Waiter& waiter, const policy::Destination& destination,
                   TimePoint deadline);

}  // namespace sallyport::proxy
