#include "sandbox-runner/scheduler/claim.hpp"

#include "base/result_macros.hpp"
#include "sandbox-runner/jobs/authorisation.hpp"

namespace sallyport::runner::jobs {
namespace {

/// The CPU time with which a job may start now; empty if it has to wait for budget.
using Start = OrRejection<std::optional<base::Duration>>;

base::Result<Start> check_start(const Context& context, const Service& service, const Job& job) {
  const auto profile = authorise(service, job.principal, job.request);
  if (!profile) return Start(Rejection(Reason::no_longer_allowed, "", profile.error().message));
  if ((*profile)->digest != job.profile_digest)
    return Start(Rejection(Reason::no_longer_allowed, "", "the profile was edited"));
  const Principal& caller = service.principals.at(job.principal);
  ASSIGN_OR_RETURN(const Ledger ledger, ledger_for(context, job, caller));
  const CpuGrant grant = grant_cpu(**profile, caller, ledger);
  if (grant.kind == CpuGrant::Kind::exhausted) return Start(Rejection(Reason::cpu_budget_exhausted));
  if (grant.kind == CpuGrant::Kind::wait) return Start(std::nullopt);
  return Start(grant.time);
}

base::Result<Claims> claim_in_transaction(const Context& context, const Service& service,
                                          const Claimant& claimant) {
  JobStore& store = context.store;
  ASSIGN_OR_RETURN(const auto entries, store.unfinished());
  FairQueue queue(entries, service.queue);
  Claims claims;
  while (const QueueEntry* entry = queue.next()) {
    ASSIGN_OR_RETURN(const bool has_owner, store.is_alive(entry->owner));
    const bool is_ours =
        claimant.only_job.value_or(entry->id) == entry->id && (entry->owner == store.owner() || !has_owner);
    if (!is_ours && !has_owner) continue;

    ASSIGN_OR_RETURN(Job job, find_job(context, entry->id));
    ASSIGN_OR_RETURN(const Start start, check_start(context, service, job));
    if (start && !*start) continue;
    // Another process's job keeps its turn: that process has been woken too.
    if (start) queue.take_slot(*entry);
    if (!is_ours) continue;

    if (!has_owner) claims.adopted.push_back(job.id);
    job.owner = store.owner();
    if (start) {
      job.start(context.now(), **start);
      job.cgroup_parents = claimant.cgroup_parents;
      RETURN_IF_ERROR(store.note_turn(job.tenant));
      claims.started.push_back(job);
    } else {
      job.reject(context.now(), start.error().reason, start.error().message);
      job.dispose(context.now());
    }
    RETURN_IF_ERROR(store.update(job));
  }
  return claims;
}

}  // namespace

base::Result<Claims> claim_jobs(const Context& context, const Service& service, const Claimant& claimant) {
  return transact(context.store, [&] { return claim_in_transaction(context, service, claimant); });
}

base::Status disown_queued_jobs(const Context& context) {
  return context.store.transact([&]() -> base::Status {
    ASSIGN_OR_RETURN(const auto entries, context.store.unfinished());
    for (const QueueEntry& entry : entries) {
      if (entry.state != State::queued || entry.owner != context.store.owner()) continue;
      ASSIGN_OR_RETURN(Job job, find_job(context, entry.id));
      job.owner = Owner::none;
      RETURN_IF_ERROR(context.store.update(job));
    }
    return {};
  });
}

}  // namespace sallyport::runner::jobs
