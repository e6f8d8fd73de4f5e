#pragma once

#include "proxy/egress/downstream.hpp"
#include "proxy/egress/transaction.hpp"

/// Telling an HTTP client of a failure. Only the reason is for the client; the rest goes to the audit log.
namespace sallyport::proxy {

enum class RefusalForm { text, head_only, grpc };

/// Queues a whole response.
void send_refusal(Transaction& transaction, const Cause& cause, RefusalForm form, Downstream& client);

/// Queues the end of a gRPC response that has begun.
void send_grpc_failure(const Transaction& transaction, const Cause& cause, Downstream& client);

}  // namespace sallyport::proxy
