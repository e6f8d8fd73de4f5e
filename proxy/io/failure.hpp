#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "policy/reason.hpp"

namespace sallyport::proxy {

/// A refusal or an error, with what the protocols need to report it.
struct Cause : policy::Refusal {
  /// An error type of RFC 9209 that is more exact than the reason's own.
  std::string_view proxy_error;
  /// What is wrong with the client's own text. That may hold credentials, so only the client is told.
  std::string explanation;
  /// The HTTP/2 error code with which the origin reset its stream.
  std::optional<std::uint32_t> reset_code;
};

/// Null for success. It is a pointer because every suspended coroutine has room for several.
using Failure = std::shared_ptr<const Cause>;

template <typename T>
using Result = base::Result<T, Failure>;

inline Failure failure(policy::Refusal refusal, std::string_view proxy_error = {}) {
  return std::make_shared<const Cause>(Cause{std::move(refusal), proxy_error});
}

inline Failure failure(policy::Reason reason, std::string detail = {}, std::string_view proxy_error = {}) {
  return failure(policy::Refusal{reason, std::move(detail)}, proxy_error);
}

/// For a request that cannot be read.
inline Failure failure_for_client(policy::Reason reason, std::string explanation) {
  return std::make_shared<const Cause>(Cause{{reason}, {}, std::move(explanation)});
}

}  // namespace sallyport::proxy
