#pragma once

#include "proxy/cli/commands.hpp"

namespace sallyport::proxy::cli {

struct Fetched {
  policy::Decision decision = policy::Decision::allow;
  /// With the reason `none` for a plain success.
  policy::Refusal why;
  std::vector<Hop> hops;
  int status = 0;
  std::string content_type;
  /// Decoded, and empty unless it arrived whole.
  std::string body;

  bool succeeded() const {
    return decision == policy::Decision::allow || decision == policy::Decision::would_deny;
  }
};

/// Runs one worker in this process and is its only client, so a fetch takes exactly the proxy's path.
base::Result<Fetched> run_fetch(const FetchOptions& options,
                                const std::shared_ptr<const policy::Policy>& policy, const policy::Url& url);

}  // namespace sallyport::proxy::cli
