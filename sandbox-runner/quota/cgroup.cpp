#include "sandbox-runner/quota/cgroup.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace sallyport::runner {
namespace {

constexpr std::uint64_t cpu_period_us = 100'000;

bool host_has_swap() {
  return std::ranges::count(read_at(AT_FDCWD, "/proc/swaps").value_or(""), '\n') > 1;
}

}  // namespace

JobCgroup::Folder::Folder(const std::string& parent, const std::string& job) {
  // Until it is locked a new folder looks like an orphan, and another runner may sweep it away.
  for (int attempt = 0; attempt < 100; ++attempt) {
    path = parent + "/" + label_of(job) + random_name(8);
    must(::mkdir(path.c_str(), 0700), "create a cgroup in " + base::printable(parent));
    fd = open_folder(AT_FDCWD, path);
    if (fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) == 0 && exists(path)) return;
    ::rmdir(path.c_str());
  }
  fail("lock a cgroup in " + base::printable(parent));
}

JobCgroup::Folder::~Folder() {
  // The kernel may take a moment to let go of a task that has been reaped.
  for (int attempt = 0; ::rmdir(path.c_str()) < 0 && errno == EBUSY && attempt < 1000; ++attempt)
    ::usleep(1000);
}

JobCgroup::JobCgroup(const CgroupHome& home, const std::string& job, const Limits& limits,
                     std::uint64_t tasks)
    : v2_(home.paths().v2) {
  const auto& parents = home.paths().folders;
  for (std::size_t i = 0; i < parents.size(); ++i) {
    const std::size_t first = std::ranges::find(parents, parents[i]) - parents.begin();
    by_controller_[i] = first < i
                            ? by_controller_[first]
                            : folders_.emplace_back(std::make_unique<Folder>(parents[i], job))->fd.get();
  }
  const std::string memory = std::to_string(limits.memory);
  const std::string quota = std::to_string(static_cast<std::uint64_t>(limits.cpus * cpu_period_us));
  set(Controller::pids, "pids.max", std::to_string(tasks));
  if (v2_) {
    set(Controller::memory, "memory.max", memory);
    set(Controller::memory, "memory.oom.group", "1");
    forbid_swap("memory.swap.max", "0");
    set(Controller::cpu, "cpu.max", quota + " " + std::to_string(cpu_period_us));
    return;
  }
  set(Controller::memory, "memory.limit_in_bytes", memory);
  forbid_swap("memory.memsw.limit_in_bytes", memory);
  // v1 refuses a share above that of an ancestor, whose tighter limit then holds for the job.
  if (!write_at(folder(Controller::cpu), "cpu.cfs_quota_us", quota) && errno != EINVAL)
    fail("set cpu.cfs_quota_us");
}

void JobCgroup::set(Controller controller, const std::string& file, const std::string& value) const {
  if (!write_at(folder(controller), file, value)) fail("set the cgroup's " + file);
}

void JobCgroup::forbid_swap(const std::string& file, const std::string& value) const {
  if (write_at(folder(Controller::memory), file, value)) return;
  if (errno != ENOENT) fail("set the cgroup's " + file);
  if (host_has_swap())
    throw Failure("this kernel does not account for swap; boot with swapaccount=1, or turn swap off");
}

std::vector<base::Fd> JobCgroup::open_task_files() const {
  std::vector<base::Fd> files;
  if (v2_) return files;
  for (const auto& each : folders_) {
    files.emplace_back(
        must(::openat(each->fd.get(), "tasks", O_WRONLY | O_CLOEXEC), "open a cgroup's tasks"));
  }
  return files;
}

std::optional<std::uint64_t> JobCgroup::number(Controller controller, const std::string& file,
                                               std::string_view key) const {
  const std::string text = read_at(folder(controller), file).value_or("");
  for (std::string_view line : base::split(text, '\n')) {
    if (key.empty() || base::take_until(line, ' ') == key) return base::parse_unsigned(line);
  }
  return std::nullopt;
}

base::Duration JobCgroup::cpu_time() const {
  const auto used =
      v2_ ? number(Controller::cpu, "cpu.stat", "usage_usec") : number(Controller::cpuacct, "cpuacct.usage");
  if (!used) fail("read the job's CPU time");
  return base::Duration(*used / (v2_ ? 1'000 : 1'000'000));
}

std::optional<std::uint64_t> JobCgroup::peak_memory() const {
  return number(Controller::memory, v2_ ? "memory.peak" : "memory.max_usage_in_bytes");
}

bool JobCgroup::ran_out_of_memory() const {
  return number(Controller::memory, v2_ ? "memory.events" : "memory.oom_control", "oom_kill") > 0U;
}

bool JobCgroup::refused_a_fork() const {
  return number(Controller::pids, "pids.events", "max") > 0U;
}

}  // namespace sallyport::runner
