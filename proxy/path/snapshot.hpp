#pragma once

#include <map>
#include <memory>
#include <vector>

#include "policy/policy.hpp"
#include "proxy/broker/credential.hpp"
#include "proxy/path/quotas.hpp"
#include "proxy/telemetry/metrics.hpp"
#include "proxy/tls/contexts.hpp"

namespace sallyport::proxy {

struct RoleState {
  RoleMetrics metrics;
  /// Client connections whose latest request had this role.
  Counter connections = 0;
};

/// Everything that a reload replaces, in one value that never changes.
struct Snapshot {
  std::shared_ptr<const policy::Policy> policy;
  policy::LocalHost local;
  /// Null without a TLS listener.
  std::shared_ptr<const ListenerTls> listener;
  std::map<const policy::Injection*, std::shared_ptr<const Credential>> credentials;
  /// In the order of the policy's roles and counters.
  std::vector<RoleState*> roles;
  std::vector<Counter*> counters;
  /// For clients that have no role.
  RoleState* strangers = nullptr;
};
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// Makes snapshots, and owns what carries over from one to the next, so that a reload resets no limit.
/// It has to outlive them.
class SnapshotMaker {
 public:
  explicit SnapshotMaker(Metrics& metrics) : metrics_(metrics) {}

  /// Reads the policy's secrets, or only those of one role if no other will be served.
  /// `local` and `listener` are the caller's to set.
  base::Result<Snapshot> make(std::shared_ptr<const policy::Policy> policy, std::string_view only_role = {});

 private:
  RoleState* state_of(const std::string& role);

  Metrics& metrics_;
  std::map<std::string, RoleState> roles_;
  std::map<std::string, Counter> counters_;
};

}  // namespace sallyport::proxy
