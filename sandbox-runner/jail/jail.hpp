#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "sandbox-runner/egress/control.hpp"
#include "sandbox-runner/jail/identity.hpp"
#include "sandbox-runner/jail/jailer.hpp"
#include "sandbox-runner/jail/monitor.hpp"

namespace sallyport::runner {

/// A live jail. Any number of threads may use it at once. It ends at a limit of its plan, when it is stopped
/// or destroyed, or with the process that made it.
///
/// Whoever reads a command's output bounds it: the handle does not apply `log_bytes`.
class Jail {
 public:
  /// What a jail holds on the host. Members go in reverse order: init, and with it every process, before the
  /// proxy, the cgroups and the user id.
  struct Resources {
    Identity identity;
    std::optional<JobCgroup> cgroup;
    std::optional<ControlClient> proxy;
    std::optional<InitProcess> init;
    base::Fd outputs;
    std::unique_ptr<Monitor> monitor;
  };
  /// For `Jailer::create`. `report` holds what is known before anything has run.
  Jail(std::unique_ptr<Resources> resources, Report report, bool keep_partial)
      : resources_(std::move(resources)), report_(std::move(report)), keep_partial_(keep_partial) {}

  /// Starts a command beside those that are running. One that cannot be started exits with 126 or 127, and
  /// says why on its standard error.
  base::Result<JailedProcess> exec(const Command& command);
  /// Sends a signal to a command's process group. It does nothing once the command has ended.
  base::Status signal(const JailedProcess& process, int number);

  // A process of the jail does each transfer, with the job's rights, quotas and view of the files. So a link
  // means what it does to the job, and none leads out. A relative path starts from /home/job. The job can
  // stall that process; `cancellation` ends the wait.

  /// Writes a file, and makes its folders. It appears whole or not at all, and replaces a file or link.
  base::Status put(const std::string& path, const Source& source,
                   const Cancellation& cancellation = Cancellation());
  /// Reads a regular file, as far as it reached when it was opened. A sink that returns false makes it fail.
  base::Status get(const std::string& path, const Sink& sink,
                   const Cancellation& cancellation = Cancellation());

  /// Readable once the jail has ended, and every process in it is dead.
  int ended() const { return resources_->init->process().fd(); }
  /// Ends the jail, and returns once nothing of it is left. The outcome is `cancelled` unless it had ended.
  /// Only the first call gets the outputs.
  Finished stop();

 private:
  /// Gives `process` and `request` an id, and sends the request.
  template <typename Request>
  base::Status start(JailedProcess& process, Request request, std::span<const int> fds,
                     bool ends_jail = false);
  base::Status open_input(JailedProcess& process) const;
  base::Result<FdPair> make_job_pipe() const;

  const std::unique_ptr<Resources> resources_;
  std::once_flag stopped_;
  Report report_;
  const bool keep_partial_;
};

}  // namespace sallyport::runner
