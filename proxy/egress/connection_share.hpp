#pragma once

#include <algorithm>
#include <cstdint>

namespace sallyport::proxy {

/// How the limit on connections is shared, so that a role or a job that floods leaves room for the others.
/// `number` counts the connections of one of them, the new one included.
struct ConnectionShares {
  std::int64_t limit;

  /// Jobs share roles, so a role's share would not keep one job from starving the rest.
  bool job_may_have(std::int64_t number) const { return number <= (limit + 3) / 4; }
  bool unidentified_may_have(std::int64_t number) const { return number <= 1 + limit / 16; }

  /// Whether this many connections reach into the last quarter, which is split evenly between the roles.
  bool reaches_reserve(std::int64_t connections) const { return connections > limit * 3 / 4; }
  bool role_may_use_reserve(std::int64_t number, std::int64_t roles) const {
    return roles <= 1 || number <= std::max<std::int64_t>(1, limit / 4 / roles);
  }
};

}  // namespace sallyport::proxy
