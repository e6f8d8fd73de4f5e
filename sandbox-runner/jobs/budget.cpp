#include "sandbox-runner/jobs/budget.hpp"

#include <algorithm>

namespace sallyport::runner::jobs {

OrRefusal<> check_budgets(const Profile& profile, const Principal& caller, const Ledger& ledger) {
  // Another profile could have larger limits, or a larger budget.
  if (!ledger.workflow_profile.empty() && ledger.workflow_profile != profile.name) {
    return Refusal(RefusalCode::workflow_profile_differs,
                   "this workflow began with " + ledger.workflow_profile + ", and has to keep it");
  }
  if (ledger.workflow.cpu_used >= profile.retry.cpu_time) {
    return Refusal(
        RefusalCode::retry_budget_exhausted,
        "this workflow has used its " + base::format_duration(profile.retry.cpu_time) + " of CPU time");
  }
  if (ledger.workflow.jobs >= profile.retry.jobs) {
    return Refusal(RefusalCode::retry_budget_exhausted,
                   "this workflow has used its " + std::to_string(profile.retry.jobs) + " attempts");
  }
  if (ledger.caller.jobs >= caller.budget.jobs || ledger.caller.cpu_used >= caller.budget.cpu_time) {
    return Refusal(RefusalCode::caller_budget_exhausted,
                   "you may run " + std::to_string(caller.budget.jobs) + " jobs and use " +
                       base::format_duration(caller.budget.cpu_time) + " of CPU time in " +
                       base::format_duration(caller.period));
  }
  return {};
}

CpuGrant grant_cpu(const Profile& profile, const Principal& caller, const Ledger& ledger) {
  const base::Duration workflow_left = profile.retry.cpu_time - ledger.workflow.cpu_used;
  const base::Duration caller_left = caller.budget.cpu_time - ledger.caller.cpu_used;
  const base::Duration time = std::min({profile.limits.cpu_time, workflow_left, caller_left});
  if (time <= base::Duration(0)) return {CpuGrant::Kind::exhausted};
  const base::Duration unreserved =
      std::min(workflow_left - ledger.workflow.cpu_reserved, caller_left - ledger.caller.cpu_reserved);
  if (unreserved < time) return {CpuGrant::Kind::wait};
  return {CpuGrant::Kind::granted, time};
}

}  // namespace sallyport::runner::jobs
