#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "sandbox-runner/jail/report.hpp"
#include "sandbox-runner/quota/cgroup.hpp"
#include "sandbox-runner/system/cancellation.hpp"

namespace sallyport::runner {

/// Ends a job at the limits that the kernel only measures. It has a thread of its own, so that a reader who
/// does not take the job's output cannot hold a limit up.
class Watchdog {
 public:
  struct Subject {
    const Process& init;
    const Limits& limits;
    /// Null under weak limits.
    const JobCgroup* cgroup;
    /// Any descriptor on the job's disk.
    int disk;
    const Cancellation& cancellation;
  };
  struct Findings {
    /// Why the job was ended, if it was.
    std::optional<Outcome> verdict;
    base::Duration wall_time{};
    /// Over the same span as `wall_time`: without making the jail or taking it down. Zero under weak limits.
    base::Duration cpu_time{};
    std::uint64_t most_disk = 0;
    bool disk_full = false;
    /// Why a limit could no longer be watched, for which the job was killed.
    std::string error;
  };

  explicit Watchdog(const Subject& subject);
  Watchdog(const Watchdog&) = delete;
  ~Watchdog();

  /// Waits for the job to end.
  const Findings& finish();

 private:
  void watch();
  std::optional<Outcome> look(bool running);

  Subject subject_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  base::Duration set_up_cpu_time_{};
  Findings findings_;
  std::thread thread_;
};

}  // namespace sallyport::runner
