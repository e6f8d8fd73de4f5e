#pragma once

#include "sandbox-runner/jobs/job.hpp"
#include "sandbox-runner/qualify/qualify.hpp"
#include "sandbox-runner/service/service_file.hpp"

/// What a profile's jobs run on.
namespace sallyport::runner {

/// The exit code with which jobs/launcher.py reports an import that failed.
constexpr int exit_missing_package = 86;

/// A jail of this profile that runs `code` with the verified environment, and has no input and no network
/// yet. Throws a Failure if the environment does not match its digest.
JailSpec guest_for(const Service& service, const Profile& profile);

/// All that a qualification depends on. If any of it changes, the host has to pass again.
struct Fingerprint {
  std::map<std::string, std::string> parts;

  /// Throws a Failure.
  static Fingerprint take(const Profile& profile);
  std::string key() const;
};

/// The jail's qualification, and then the profile's own checks. `earlier` is the evidence of another profile
/// with the same fingerprint, whose jail checks need not be run again.
Qualification qualify_profile(const Jailer& jailer, const Service& service, const Profile& profile,
                              const std::optional<std::string>& earlier);

/// The qualification as JSON, with what it holds for.
std::string to_evidence(const Qualification& qualification, const Profile& profile,
                        const Fingerprint& fingerprint);

/// Kills whatever process is in a cgroup of this job, and removes those cgroups from under `parents`. It
/// trusts no report of the jail's: it searches /proc. Throws a Failure if anything is left.
void verify_disposal(const std::string& job, const std::vector<std::string>& parents);

}  // namespace sallyport::runner
