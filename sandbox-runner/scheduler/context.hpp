#pragma once

#include "sandbox-runner/jobs/artifact_store.hpp"
#include "sandbox-runner/jobs/job_store.hpp"

namespace sallyport::runner::jobs {

/// What every part of this folder works on.
struct Context {
  JobStore& store;
  ArtifactStore& artifacts;
  /// Makes sure that no process or cgroup of the job is left.
  std::function<base::Status(const Job&)> verify_disposal;
  Clock now = read_system_clocks;
};

/// Fails for a job that does not exist.
base::Result<Job> find_job(const Context& context, const std::string& id);

/// Applies `change` to the stored record in one transaction, and returns the record as it then is.
base::Result<Job> update_job(const Context& context, const std::string& id,
                             const std::function<void(Job&)>& change);

/// What the job's workflow and its caller have spent.
base::Result<Ledger> ledger_for(const Context& context, const Job& job, const Principal& caller);

}  // namespace sallyport::runner::jobs
