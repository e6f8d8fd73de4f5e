#pragma once

#include "proxy/io/failure.hpp"
#include "proxy/io/waiter.hpp"
#include "proxy/upstream/network.hpp"

namespace sallyport::proxy {

/// The addresses of a host, which is its own if it is one. The answer is never null and never empty.
/// A look-up counts towards the share of the waiter's tenant.
Awaitable<Result<resolver::AnswerPtr>> look_up(Network& network, Waiter& waiter, const policy::Host& host,
                                               TimePoint deadline);

}  // namespace sallyport::proxy
