#pragma once

#include <mutex>

#include "sandbox-runner/jobs/executor.hpp"
#include "sandbox-runner/scheduler/context.hpp"

namespace sallyport::runner::jobs {

struct Submission {
  std::string principal;
  /// The request, as JSON.
  std::string text;
  std::string idempotency_key;
};

struct Admitted {
  Job job;
  /// Otherwise the idempotency key has named an earlier job.
  bool is_new = false;
};

/// Turns requests into queued jobs of this process. Any number of threads may use it at once.
class Admission {
 public:
  Admission(const Context& context, Executor& executor) : context_(context), executor_(executor) {}

  /// `stop` gives up a submission whose inputs are still being copied.
  OrRefusal<Admitted> submit(const Service& service, const Submission& submission,
                             const std::stop_token& stop = {});

 private:
  using Answer = OrRefusal<Admitted>;

  Answer admit(const Service& service, Job job, const std::stop_token& stop);
  base::Result<std::optional<Answer>> answer_without_admitting(const Service& service, const Job& job);
  OrRefusal<> store_files(const Service& service, Job& job, const std::stop_token& stop);
  Answer store_record(const Service& service, const Job& job);
  std::mutex& mutex_of(const std::string& tenant);

  const Context& context_;
  Executor& executor_;
  std::mutex mutex_;
  std::map<std::string, std::mutex> tenant_mutexes_;
};

}  // namespace sallyport::runner::jobs
