#pragma once

#include "sandbox-runner/jobs/job.hpp"

/// What workflows and callers may spend. These functions touch nothing.
namespace sallyport::runner::jobs {

struct Spending {
  std::uint64_t jobs = 0;
  /// By jobs that have ended.
  base::Duration cpu_used{};
  /// Set aside for jobs that are running.
  base::Duration cpu_reserved{};

  bool operator==(const Spending&) const = default;
};

struct Ledger {
  /// Its jobs are those that have started or are queued.
  Spending workflow;
  /// The profile of those jobs; empty if there are none.
  std::string workflow_profile;
  /// Within the caller's period.
  Spending caller;
};

/// Refuses a new job for which its workflow or its caller has no budget left.
OrRefusal<> check_budgets(const Profile& profile, const Principal& caller, const Ledger& ledger);

struct CpuGrant {
  enum class Kind { granted, wait, exhausted };

  Kind kind = Kind::exhausted;
  base::Duration time{};
};

/// The CPU time of a job that is about to start. What running jobs have set aside mostly comes back, so a job
/// waits for it rather than start with less.
CpuGrant grant_cpu(const Profile& profile, const Principal& caller, const Ledger& ledger);

}  // namespace sallyport::runner::jobs
