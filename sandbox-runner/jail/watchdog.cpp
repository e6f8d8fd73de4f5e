#include "sandbox-runner/jail/watchdog.hpp"

#include <sys/statfs.h>

namespace sallyport::runner {

constexpr int tick_ms = 20;

Watchdog::Watchdog(const Subject& subject) : subject_(subject) {
  if (subject.cgroup != nullptr) set_up_cpu_time_ = subject.cgroup->cpu_time();
  try {
    thread_ = std::thread(&Watchdog::watch, this);
  } catch (const std::system_error& error) {
    fail("start the job's watchdog", error.code().value());
  }
}

Watchdog::~Watchdog() {
  if (!thread_.joinable()) return;
  subject_.init.kill();
  thread_.join();
}

const Watchdog::Findings& Watchdog::finish() {
  thread_.join();
  return findings_;
}

void Watchdog::watch() {
  try {
    for (bool running = true; running && !findings_.verdict;) {
      running = !subject_.init.ends_within(tick_ms);
      findings_.verdict = look(running);
    }
  } catch (const Failure& failure) {
    findings_.error = failure.what();
  }
  subject_.init.kill();
}

std::optional<Outcome> Watchdog::look(bool running) {
  findings_.wall_time = std::chrono::duration_cast<base::Duration>(std::chrono::steady_clock::now() - start_);
  struct statfs disk{};
  must(::fstatfs(subject_.disk, &disk), "measure the job's disk");
  findings_.most_disk =
      std::max<std::uint64_t>(findings_.most_disk, (disk.f_blocks - disk.f_bfree) * disk.f_bsize);
  findings_.disk_full = findings_.disk_full || disk.f_bfree == 0 || disk.f_ffree == 0;

  const JobCgroup* cgroup = subject_.cgroup;
  if (cgroup != nullptr) findings_.cpu_time = cgroup->cpu_time() - set_up_cpu_time_;

  // On cgroup v1 the kernel kills one process and lets the rest carry on without it.
  if (cgroup != nullptr && cgroup->ran_out_of_memory()) return Outcome::memory;
  if (!running) return std::nullopt;
  if (subject_.cancellation.requested()) return Outcome::cancelled;
  if (findings_.cpu_time >= subject_.limits.cpu_time) return Outcome::cpu_time;
  if (findings_.wall_time >= subject_.limits.wall_time) return Outcome::wall_time;
  return std::nullopt;
}

}  // namespace sallyport::runner
