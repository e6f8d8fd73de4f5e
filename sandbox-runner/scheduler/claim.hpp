#pragma once

#include "sandbox-runner/scheduler/context.hpp"

namespace sallyport::runner::jobs {

struct Claimant {
  /// The one job that this process wants. Without it, it wants all of its own and those of dead processes.
  std::optional<std::string> only_job;
  std::vector<std::string> cgroup_parents;
};

struct Claims {
  std::vector<Job> started;
  /// The jobs taken over from dead processes, whether they started or ended.
  std::vector<std::string> adopted;
};

/// In one transaction, starts the claimant's queued jobs whose turn has come. A job runs under the
/// authorisation of this moment: one that has lost it, or its budget, ends instead.
base::Result<Claims> claim_jobs(const Context& context, const Service& service, const Claimant& claimant);

/// Gives up this process's queued jobs, so that another can claim them.
base::Status disown_queued_jobs(const Context& context);

}  // namespace sallyport::runner::jobs
