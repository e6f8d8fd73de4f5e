#include "sandbox-runner/scheduler/context.hpp"

#include "base/result_macros.hpp"
#include "base/text.hpp"

namespace sallyport::runner::jobs {

base::Result<Job> find_job(const Context& context, const std::string& id) {
  ASSIGN_OR_RETURN(std::optional<Job> job, context.store.find(id));
  if (!job) return base::Error{"there is no job " + base::quote(id)};
  return *std::move(job);
}

base::Result<Job> update_job(const Context& context, const std::string& id,
                             const std::function<void(Job&)>& change) {
  return transact(context.store, [&]() -> base::Result<Job> {
    ASSIGN_OR_RETURN(const Job before, find_job(context, id));
    Job job = before;
    change(job);
    if (job != before) RETURN_IF_ERROR(context.store.update(job));
    return job;
  });
}

base::Result<Ledger> ledger_for(const Context& context, const Job& job, const Principal& caller) {
  return context.store.ledger(job.principal, job.request.workflow, context.now().wall - caller.period);
}

}  // namespace sallyport::runner::jobs
