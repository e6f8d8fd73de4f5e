#pragma once

#include "sandbox-runner/scheduler/context.hpp"

/// Clearing up after processes that have died.
namespace sallyport::runner::jobs {

struct Recovery {
  std::vector<std::string> jobs;
  /// What could not be done yet. The next recovery tries again.
  std::vector<std::string> errors;
};

/// Finalises the jobs that dead processes had started. Their queued jobs stay for another process to run,
/// until their inputs are due for removal.
Recovery recover_jobs(const Context& context);

/// Ends a draft, and first removes its files unless its job has a record.
base::Status resolve_draft(const Context& context, const ArtifactStore::Draft& draft);
base::Status resolve_drafts_of_the_dead(const Context& context);

}  // namespace sallyport::runner::jobs
