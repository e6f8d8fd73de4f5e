#include "proxy/path/snapshot.hpp"

namespace sallyport::proxy {

base::Result<Snapshot> SnapshotMaker::make(std::shared_ptr<const policy::Policy> policy,
                                           std::string_view only_role) {
  Snapshot snapshot{std::move(policy)};
  for (const policy::Role& role : snapshot.policy->roles()) {
    for (const policy::Terms& terms : role.settings) {
      if (!terms.inject || (!only_role.empty() && role.name != only_role)) continue;
      auto credential = Credential::load(*terms.inject);
      if (!credential) return credential.error();
      snapshot.credentials.emplace(&*terms.inject, *std::move(credential));
    }
  }
  for (const policy::Role& role : snapshot.policy->roles()) snapshot.roles.push_back(state_of(role.name));
  for (const std::string& name : snapshot.policy->counters()) snapshot.counters.push_back(&counters_[name]);
  snapshot.strangers = state_of("(none)");
  return snapshot;
}

RoleState* SnapshotMaker::state_of(const std::string& role) {
  const auto [entry, fresh] = roles_.try_emplace(role);
  if (fresh) entry->second.metrics = metrics_.add_role(role);
  return &entry->second;
}

}  // namespace sallyport::proxy
