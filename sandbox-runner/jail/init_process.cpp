#include "sandbox-runner/jail/init_process.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <climits>
#include <csignal>
#include <memory>

#include "base/text.hpp"

namespace sallyport::runner {
namespace {

using base::Fd;
using Kind = wire::Message::Kind;

/// Exec would drop the new namespace's capabilities, since we are not its root. Ambient ones stay.
bool keep_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) < 0) return false;
  for (auto& set : sets) set.inheritable = set.permitted;
  if (::syscall(SYS_capset, &header, sets.data()) < 0) return false;
  int capability = 0;
  while (::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0) ++capability;
  return errno == EINVAL;
}

struct Exec {
  /// Descriptors 0 to 3 of init, then its program.
  std::array<int, 5> fds;
  const char* mode;
  std::string last_words;
};

/// Runs between clone and exec, with the memory of a process that has other threads: no allocation, no lock.
int exec_init(void* argument) {
  const Exec& exec = *static_cast<const Exec*>(argument);
  constexpr int program = wire::channel_fd + 1;
  std::array<int, 5> fds = exec.fds;
  bool ready = keep_capabilities();
  // First out of each other's way, then into place.
  for (int& fd : fds) ready = ready && (fd = ::fcntl(fd, F_DUPFD_CLOEXEC, program + 1)) >= 0;
  for (int number = 0; number < program; ++number) ready = ready && ::dup2(fds[number], number) >= 0;
  const std::array<const char*, 3> arguments{"sallyport-init", exec.mode, nullptr};
  const std::array<const char*, 1> no_environment{};
  if (ready)
    ::syscall(SYS_execveat, fds[program], "", arguments.data(), no_environment.data(), AT_EMPTY_PATH);
  ::syscall(SYS_write, ready ? wire::channel_fd : exec.fds[wire::channel_fd], exec.last_words.data(),
            exec.last_words.size());
  return static_cast<int>(::syscall(SYS_exit_group, 1));
}

/// Init makes the network and cgroup namespaces itself: the first is slow, and we have work to do meanwhile.
constexpr int clone_flags =
    CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_PIDFD;

pid_t clone_into_cgroup(Exec& exec, int cgroup, int& pidfd) {
  clone_args arguments{.flags = clone_flags | CLONE_INTO_CGROUP,
                       .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(cgroup)};
  const long pid = ::syscall(SYS_clone3, &arguments, sizeof arguments);
  return pid == 0 ? exec_init(&exec) : static_cast<pid_t>(pid);
}

/// Like vfork, which spares copying our page tables. libc can do this only with the older clone.
pid_t clone_sharing_memory(Exec& exec, int& pidfd) {
  constexpr std::size_t size = 128 * 1024;
  const auto stack = std::make_unique_for_overwrite<char[]>(size);
  return ::clone(exec_init, stack.get() + size, clone_flags | CLONE_VM | CLONE_VFORK | SIGCHLD, &exec,
                 &pidfd);
}

[[noreturn]] void fail_with_advice(const std::string& step, int code) {
  const bool forbidden = code == EPERM || code == EACCES || code == ENOSPC || code == ENOSYS;
  const std::string action = "cannot " + base::printable(step);
  std::string advice = forbidden ? namespace_advice() : "";
  if (advice.empty() && (code == EPERM || code == ENOSYS) &&
      (step.ends_with("namespaces") || step.ends_with("proc"))) {
    advice =
        "; a container must allow user namespaces and leave /proc unmasked (Docker: --security-opt "
        "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined)";
  }
  throw Failure((code == 0 ? action : base::system_error(action, code).message) + advice);
}

}  // namespace

std::string namespace_advice() {
  const auto is = [](const char* setting, const char* value) { return read_at(AT_FDCWD, setting) == value; };
  if (is("/proc/sys/user/max_user_namespaces", "0\n")) {
    return "; user namespaces are turned off: run `sysctl user.max_user_namespaces=10000`";
  }
  if (::geteuid() == 0) return "";
  if (is("/proc/sys/kernel/unprivileged_userns_clone", "0\n")) {
    return "; only root may create user namespaces: run `sysctl kernel.unprivileged_userns_clone=1`";
  }
  if (is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")) {
    return "; AppArmor restricts user namespaces: give sallyport-runner a profile with the rule `userns,` "
           "(see docs/jail.md), or run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`";
  }
  return "";
}

InitProcess::InitProcess(const Launch& launch) {
  auto [ours, theirs] = make_packet_sockets();
  channel_ = std::move(ours);
  set_timeouts(channel_.get(), 120);
  Exec exec{{launch.stdio[0], launch.stdio[1], launch.stdio[2], theirs.get(), launch.program},
            launch.with_proxy ? "proxied" : "offline",
            wire::encode(wire::Message{Kind::failed, EPERM, "start init in the new namespaces"})};

  // The child must not run one of our signal handlers. Init unblocks them.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  int pidfd = -1;
  pid_ =
      launch.cgroup >= 0 ? clone_into_cgroup(exec, launch.cgroup, pidfd) : clone_sharing_memory(exec, pidfd);
  const int cause = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid_ < 0) fail_with_advice("create the jail's namespaces", cause);
  process_ = Process(Fd(pidfd));
}

std::optional<std::pair<wire::Message, Fd>> InitProcess::next() {
  auto packet = receive_packet(channel_.get());
  if (!packet && errno == EPIPE) return std::nullopt;
  if (!packet) fail("hear from the jail's init");
  auto message = wire::decode<wire::Message>(packet->bytes);
  if (!message) fail("understand the jail's init", EBADMSG);
  if (message->kind == Kind::failed) fail_with_advice(message->text, message->number);
  return std::pair(std::move(*message), packet->fds.empty() ? Fd() : std::move(packet->fds.front()));
}

void InitProcess::send(const wire::Message& message, std::span<const int> fds) {
  if (send_packet(channel_.get(), wire::encode(message), fds)) return;
  if (errno != EPIPE && errno != ECONNRESET) fail("instruct the jail's init");
  while (next()) {
  }
  throw Failure("the jail's init was killed during set-up");
}

Fd InitProcess::receive(Kind kind) {
  auto message = next();
  if (!message || message->first.kind != kind) throw Failure("the jail's init was killed during set-up");
  return std::move(message->second);
}

void InitProcess::send_folder(const std::string& path, const std::function<bool()>& stop) {
  const Fd folder(must(open_folder(AT_FDCWD, path).release(), "copy " + base::quote(path)));
  send_entries(folder.get(), "", stop);
}

void InitProcess::send_entries(int folder, const std::string& prefix, const std::function<bool()>& stop) {
  for (const std::string& name : or_fail(list_folder(folder))) {
    if (stop()) return;
    const std::string path = prefix + name;
    const std::string step = "copy " + base::quote(path);
    if (path.size() >= PATH_MAX) fail(step, ENAMETOOLONG);
    struct stat info{};
    must(::fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW), step);
    const auto open = [&](int flags) {
      return Fd(must(::openat(folder, name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), step));
    };
    // Sockets, FIFOs and devices stay behind.
    if (S_ISLNK(info.st_mode)) {
      send({Kind::copy_link, 0, path, link_text(folder, name).value_or("")});
    } else if (S_ISREG(info.st_mode)) {
      send({Kind::copy_file, 0, path}, std::array{open(O_RDONLY).get()});
    } else if (S_ISDIR(info.st_mode)) {
      send({Kind::copy_folder, 0, path});
      send_entries(open(O_DIRECTORY).get(), path + "/", stop);
    }
  }
}

InitProcess::Ending InitProcess::wait() {
  Ending ending;
  siginfo_t ignored{};
  // The init of a PID namespace can be reaped only after all of its other processes. libc's waitid has no
  // rusage.
  must(TEMP_FAILURE_RETRY(::syscall(SYS_waitid, P_PIDFD, process_.fd(), &ignored, WEXITED, &ending.usage)),
       "wait for the jail");
  while (const auto message = next()) {
    if (message->first.kind == Kind::ended) ending.status = message->first.number;
    if (message->first.kind == Kind::processes_full) ending.processes_full = true;
  }
  return ending;
}

}  // namespace sallyport::runner
