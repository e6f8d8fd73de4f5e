#pragma once

#include "sandbox-runner/service/service.hpp"

namespace sallyport::runner::jobs {

/// The exit code with which launcher.py reports an import that failed.
constexpr int exit_missing_package = 86;

/// A jail of this profile that runs /job/main.py, and has no code, input or network yet. Fails if the
/// environment does not match its digest.
base::Result<JailSpec> guest_for(const Service& service, const Profile& profile);

}  // namespace sallyport::runner::jobs
