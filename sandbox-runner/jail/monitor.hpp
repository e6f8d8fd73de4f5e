#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "sandbox-runner/jail/init_process.hpp"
#include "sandbox-runner/jail/jail_state.hpp"
#include "sandbox-runner/quota/cgroup.hpp"

namespace sallyport::runner {

/// The earliest that a jail could pass one of its time limits, given what it has used.
base::Duration time_to_next_limit(const Limits& limits, const Usage& usage);

/// Follows a jail from its mounting to its death: it takes init's events, and ends the jail at the limits
/// that the kernel only measures. It has a thread of its own, so that no user of the jail can hold a limit
/// up.
class Monitor {
 public:
  struct Target {
    const InitProcess& init;
    /// Null under weak limits.
    const JobCgroup* cgroup;
    /// Any descriptor on the jail's disk.
    int disk;
    Limits limits;
    /// Readable when the jail is to end.
    base::Fd cancellation;
    bool sample_usage;
  };
  static base::Result<std::unique_ptr<Monitor>> start(Target target);
  Monitor(const Monitor&) = delete;
  ~Monitor();

  /// Also returns when a limit or a cancellation has ended the jail first.
  base::Status wait_until_ready();
  base::Result<JailState::Registration> add_process(bool ends_jail, base::Fd notifier);
  void abandon_process(protocol::ProcessId id);

  /// Ends the jail, unless it has ended, and waits until every process is dead. Fills in the outcome, the
  /// usage and the limits that were hit.
  void finish(Report& report);

 private:
  using Clock = std::chrono::steady_clock;

  explicit Monitor(Target target) : target_(std::move(target)) {}

  void run();
  base::Status watch();
  base::Status receive();
  base::Status check_limits();
  void schedule_check();
  base::Status measure();
  base::Status reap();
  void cancel();
  bool has_ending();
  bool ran_out_of_memory() const;
  /// Once the jail is dead.
  JailState::Ending final_ending() const;

  const Target target_;
  const Clock::time_point start_ = Clock::now();
  base::Duration set_up_cpu_time_{};

  // The thread's own, until it has been joined.
  Clock::time_point next_check_;
  Clock::time_point watch_memory_until_;
  Usage usage_;
  base::Status reaped_;
  bool disk_full_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  JailState state_;
  bool dead_ = false;

  std::thread thread_;
};

}  // namespace sallyport::runner
