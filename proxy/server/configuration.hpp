#pragma once

#include "proxy/path/snapshot.hpp"
#include "proxy/server/options.hpp"

namespace sallyport::proxy {

/// Reads all that a reload rereads: the policy, its secrets, and the TLS listener's files.
class Configuration {
 public:
  Configuration(const ServeOptions& options, Metrics& metrics) : options_(options), maker_(metrics) {}

  /// `local` is the caller's to set.
  base::Result<Snapshot> load();
  /// Whether a file differs from when it was last loaded, and has stayed as it is since the previous call.
  bool changed();

 private:
  std::string fingerprint() const;

  const ServeOptions& options_;
  SnapshotMaker maker_;
  std::vector<std::string> secret_files_;
  std::string loaded_;
  std::string seen_;
};

bool inspects(const policy::Policy& policy);

/// The last day of the rule that expires next.
std::optional<base::Date> next_expiry(const policy::Policy& policy, base::Date today);

}  // namespace sallyport::proxy
