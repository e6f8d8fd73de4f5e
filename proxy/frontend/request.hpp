#pragma once

#include "proxy/egress/downstream.hpp"
#include "proxy/egress/transaction.hpp"

/// What the HTTP/1 and HTTP/2 front ends have in common.
namespace sallyport::proxy {

/// How long a draining proxy waits for a request that may already be on its way.
constexpr auto drain_grace = std::chrono::seconds(1);

/// The parser's messages quote nothing, so they can go to the log as well as to the client.
inline Failure malformed_head(const base::Error& error) {
  return std::make_shared<const Cause>(
      Cause{{policy::Reason::bad_request, error.message}, {}, error.message});
}

/// Finds the request's URL, and takes it down the path.
Awaitable<Failure> serve_request(Transaction& transaction, const http::RequestHead& head, Downstream& client);

}  // namespace sallyport::proxy
