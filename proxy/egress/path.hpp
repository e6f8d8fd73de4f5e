#pragma once

#include "proxy/egress/transaction.hpp"
#include "proxy/egress/transfer.hpp"

/// The one path out, for every way in.
namespace sallyport::proxy {

/// Takes a request through admit, resolve, connect and relay. The caller records a failure in the
/// transaction, and tells its client in its own protocol.
Awaitable<Failure> take_path(Transaction& transaction, RequestPtr request, Transfer& transfer);

/// Admits and resolves the target of a redirect, under the policy and role of the request that led to it.
Awaitable<Result<Route>> judge_redirect(Transaction& transaction, const Admission& from, RequestPtr request);
/// Makes a judged redirect the transaction's request.
Failure follow_redirect(Transaction& transaction, const Route& target);

/// Offers a connection to the pool.
void release_upstream(Transaction& transaction, const Admission& admission, OwnConnection origin);

}  // namespace sallyport::proxy
