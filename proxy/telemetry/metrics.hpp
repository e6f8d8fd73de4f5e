#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "policy/reason.hpp"

namespace sallyport::proxy {

/// One role's series. They are in no registry, where removing those of a role would walk all of the others.
struct RoleMetrics {
  void count(policy::Decision decision, policy::Reason reason) {
    auto& counters = decision == policy::Decision::would_deny ? would_deny : requests;
    counters[static_cast<std::size_t>(reason)].Increment();
  }

  std::array<prometheus::Counter, policy::reason_count> requests;
  std::array<prometheus::Counter, policy::reason_count> would_deny;
  prometheus::Counter bytes_up;
  prometheus::Counter bytes_down;
  prometheus::Gauge open_requests;
};

/// Every metric of the proxy. No label takes a value that a client chooses. Safe across threads.
class Metrics {
 public:
  /// Figures that are read from elsewhere at each scrape.
  struct Readings {
    std::size_t open_connections;
    std::size_t max_connections;
    std::size_t dns_cache_entries;
    std::uint64_t lost_audit_lines;
    std::uint64_t lost_log_lines;
  };

  using Roles = std::vector<std::pair<std::string, std::shared_ptr<const RoleMetrics>>>;

  Metrics();
  ~Metrics();

  void count_dns_cache_hit() { dns_hits_->Increment(); }
  void count_dns_lookup(std::chrono::duration<double> time);
  void count_connect(std::chrono::duration<double> time);
  void count_reused_connection() { reused_->Increment(); }
  void count_eviction() { evicted_->Increment(); }

  /// The series of all other roles go.
  void set_policy(const std::string& digest, Roles roles);
  void count_reload(bool succeeded);
  /// The last day of the rule that expires next.
  void set_next_expiry(std::optional<base::Date> day);

  /// In Prometheus's text format.
  std::string render(const Readings& readings);

 private:
  struct Families;

  std::unique_ptr<Families> families_;
  prometheus::Counter* dns_hits_;
  prometheus::Counter* reused_;
  prometheus::Counter* evicted_;
};

}  // namespace sallyport::proxy
