#pragma once

#include <array>
#include <string>

#include "sandbox-runner/jail/plan.hpp"
#include "sandbox-runner/jail/runtime.hpp"

namespace sallyport::runner {

/// Together they are bounded by --disk.
inline constexpr std::array writable_folders{"/home/job", "/outputs", "/tmp", "/dev/shm"};

/// What a job finds around it: files, variables and rlimits. `ca_certificate` may be empty.
/// With `weak_limits`, rlimits stand in for cgroups.
base::Result<protocol::JailConfig> make_jail_config(const Plan& plan, const RuntimeSetup& runtime,
                                                    const std::string& ca_certificate, bool weak_limits);

}  // namespace sallyport::runner
