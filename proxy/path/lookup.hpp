#pragma once

#include "proxy/io/loop.hpp"
#include "proxy/io/task.hpp"
#include "proxy/path/services.hpp"

namespace sallyport::proxy {

/// The addresses of a host, which is its own if it is one. The answer is never null and never empty.
Task<base::Result<resolver::AnswerPtr, policy::Refusal>> look_up(Services& services, Waiter& waiter,
                                                                 const policy::Host& host,
                                                                 TimePoint deadline);

}  // namespace sallyport::proxy
