#pragma once

#include <memory>

#include "sandbox-runner/jail/plan.hpp"
#include "sandbox-runner/jail/report.hpp"
#include "sandbox-runner/jail/streams.hpp"
#include "sandbox-runner/system/cancellation.hpp"

namespace sallyport::runner {

class CgroupHome;

struct Finished {
  Report report;
  /// The job's /outputs, which nothing can change any more; see `collect_outputs`. It holds the job's whole
  /// disk in memory until it is closed. Empty unless the job ended by itself or the plan keeps partial
  /// results.
  base::Fd outputs;
};

/// Runs jobs in jails. Make one for the process, before it starts any other child: on cgroup v2 it has to be
/// alone in its cgroup at that moment. The process must not ignore SIGCHLD or reap children that it did not
/// start.
class Jailer {
 public:
  Jailer();
  Jailer(const Jailer&) = delete;
  ~Jailer();

  /// Blocks until every process of the job is dead and nothing of the jail is left. Any number of threads
  /// may call it at once. If the jail cannot be made, no job code runs and the outcome is `setup_failed`.
  Finished run(const Plan& plan, const Streams& streams,
               const Cancellation& cancellation = Cancellation()) const;

  /// Where the cgroups of its jobs are made.
  std::vector<std::string> cgroup_folders() const;

 private:
  base::Result<std::unique_ptr<CgroupHome>> cgroups_;
  base::Result<base::Fd> init_program_;
};

}  // namespace sallyport::runner
