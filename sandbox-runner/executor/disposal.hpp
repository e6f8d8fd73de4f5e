#pragma once

#include "sandbox-runner/jobs/job.hpp"

namespace sallyport::runner::jobs {

/// Kills whatever process is in a cgroup of this job, and removes those cgroups. It trusts no report of the
/// jail's: it searches /proc. Fails if anything is left.
base::Status verify_disposal(const Job& job);

}  // namespace sallyport::runner::jobs
