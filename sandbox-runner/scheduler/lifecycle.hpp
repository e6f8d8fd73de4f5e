#pragma once

#include "sandbox-runner/jobs/executor.hpp"
#include "sandbox-runner/scheduler/context.hpp"
#include "sandbox-runner/service/service_source.hpp"

/// A job's way from its start to its disposal. When one of these fails, `finalise` can be called again.
namespace sallyport::runner::jobs {

/// Executes, inspects, releases and disposes of a job that `claim_jobs` has started under `service`.
base::Status run_job(const Context& context, Executor& executor, ServiceSource& source,
                     const Service& service, const Job& job, const Cancellation& cancellation);

/// For a job that nothing is running any more: ends it as abandoned if it has not ended, and disposes of it.
base::Status finalise(const Context& context, const std::string& id);

/// Ends a queued job at once, with `reason`. A running one is only marked, and its owner stops it.
base::Result<Job> cancel_job(const Context& context, const std::string& id,
                             Reason reason = Reason::cancelled);

}  // namespace sallyport::runner::jobs
