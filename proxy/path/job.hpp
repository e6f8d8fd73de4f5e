#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "policy/policy.hpp"
#include "proxy/path/quotas.hpp"

namespace sallyport::proxy {

/// A jail that is attached to the proxy: who it is, and what it has spent. Safe across threads.
class Job {
 public:
  struct Terms {
    std::string id;
    std::string role;
    std::shared_ptr<const std::vector<policy::PathPattern>> paths;
    std::uint64_t max_bytes = policy::unlimited;
    std::uint64_t max_requests = policy::unlimited;
  };
  struct Summary {
    std::uint64_t requests;
    std::uint64_t bytes_up;
    std::uint64_t bytes_down;
    bool budget_exhausted;
    /// Counts by host, port and reason.
    std::map<std::tuple<std::string, std::uint16_t, policy::Reason>, std::uint64_t> refused;
    std::uint64_t refused_omitted;
  };

  explicit Job(Terms given) : terms(std::move(given)) {}

  /// These two return false when the budget does not cover it.
  bool spend_request();
  bool spend_bytes(std::uint64_t up, std::uint64_t down);
  void refund_request();

  void note_refusal(const policy::Authority& authority, policy::Reason reason);
  Summary summary() const;

  const Terms terms;
  Counter connections = 0;
  std::atomic<bool> ended = false;

 private:
  mutable std::mutex mutex_;
  Summary spent_{};
  bool out_of_bytes_ = false;
};

}  // namespace sallyport::proxy
