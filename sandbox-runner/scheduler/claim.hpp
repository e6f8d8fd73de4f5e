#pragma once

#include "sandbox-runner/scheduler/context.hpp"
#include "sandbox-runner/scheduler/wakeup.hpp"

namespace sallyport::runner::jobs {

/// How long a free slot is kept for another process's job. That process may be suspended.
inline constexpr base::Duration turn_grace = std::chrono::seconds(2);

/// How long a check of the host holds for the jobs of dead processes, and so how soon a failed one is
/// repeated.
inline constexpr base::Duration host_check_lifetime = std::chrono::seconds(5);

/// For queued jobs of other processes, the uptime at which each was first offered a slot.
using Offers = std::map<std::string, base::Duration>;

struct Claimant {
  /// The one job that this process wants. Without it, it wants all of its own and those of dead processes.
  std::optional<std::string> only_job;
  std::vector<std::string> cgroup_parents;
  /// Those of this process's last claim.
  Offers offers;
  /// The profiles for which the host has just passed. Dead processes' jobs of any other profile wait.
  Names qualified_profiles;
};

struct Claims {
  std::vector<Job> started;
  /// The jobs taken over from dead processes, whether they started or ended.
  std::vector<std::string> adopted;
  Offers offers;
  /// When to claim again, if the store does not change first.
  base::Duration pause = for_ever;
};

/// In one transaction, starts the claimant's queued jobs whose turn has come. A job runs under the
/// authorisation of this moment: one that has lost it, or its budget, ends instead.
base::Result<Claims> claim_jobs(const Context& context, const Service& service, const Claimant& claimant);

/// Gives up this process's queued jobs, so that another can claim them.
base::Status disown_queued_jobs(const Context& context);

}  // namespace sallyport::runner::jobs
