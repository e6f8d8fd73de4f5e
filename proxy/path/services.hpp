#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/units.hpp"
#include "policy/limits.hpp"
#include "proxy/telemetry/audit_log.hpp"
#include "proxy/telemetry/metrics.hpp"
#include "proxy/telemetry/record.hpp"
#include "proxy/tls/contexts.hpp"
#include "proxy/tls/inspection_ca.hpp"
#include "resolver/resolver.hpp"

namespace sallyport::proxy {

/// A proxy that the operator sends our connections through. It is trusted, so its own address is not judged.
struct ParentProxy {
  policy::Authority authority;
  /// The value of Proxy-Authorization, or empty.
  std::string authorization;
  /// Destinations that are dialled directly all the same.
  std::vector<base::IpRange> bypass;
};

struct Settings {
  base::Duration head_time = std::chrono::seconds(10);
  std::size_t max_connections = 1'000;
  bool audit_required = false;
  bool audit_targets = false;
  std::optional<ParentProxy> parent;

  // These three are for `fetch`.
  bool always_follow = false;
  /// No rule's limits are higher than these.
  std::optional<policy::Limits> ceiling;
  std::function<void(const Record&)> on_record;
};

/// What all workers share for as long as the process runs. Every member is safe across threads.
struct Services {
  Settings settings;
  Metrics metrics;
  std::unique_ptr<resolver::Resolver> resolver;
  std::unique_ptr<UpstreamTls> upstream_tls;
  /// Either may be null.
  std::unique_ptr<AuditLog> audit;
  std::unique_ptr<InspectionCa> ca;
  std::atomic<std::int64_t> open_connections = 0;
};

}  // namespace sallyport::proxy
