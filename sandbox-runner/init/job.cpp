#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>

#include "sandbox-runner/init/init.hpp"
#include "sandbox-runner/system/embedded.hpp"

namespace sallyport::runner::init {
namespace {

void drop_capabilities() {
  int capability = 0;
  while (::prctl(PR_CAPBSET_DROP, capability) == 0) ++capability;
  if (errno != EINVAL || capability == 0) fail("empty the capability bounding set");
  // The ambient set empties with the permitted one.
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  must(::syscall(SYS_capset, &header, none.data()), "drop capabilities");
}

void load_filter() {
  const std::string_view code = embedded::syscall_filter();
  const sock_fprog program{static_cast<unsigned short>(code.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(const_cast<char*>(code.data()))};
  must(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
  must(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "load the syscall filter");
}

sigset_t child_signal() {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, SIGCHLD);
  return set;
}

std::optional<int> reap(pid_t child) {
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    if (ended == child) return status;
  }
  return std::nullopt;
}

}  // namespace

// Init confines itself and the job inherits that, so no process in the jail is worth taking over.
void confine(const wire::Job& job) {
  must(::chdir("/home/job"), "enter /home/job");
  for (const wire::ResourceLimit& limit : job.limits) {
    const rlimit value{limit.soft, limit.hard};
    if (::setrlimit(static_cast<__rlimit_resource>(limit.resource), &value) < 0) {
      fail("apply " + limit.flag + ": it is above the runner's own hard limit (see `ulimit -H -a`)", 0);
    }
  }
  drop_capabilities();
  load_filter();
}

pid_t start(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  std::vector<char*> arguments = c_strings(command);
  std::vector<char*> variables = c_strings(environment);
  const pid_t child = must(::fork(), "start the command");
  if (child > 0) return child;

  ::setpgid(0, 0);
  environ = variables.data();
  ::execvp(arguments[0], arguments.data());
  const bool missing = errno == ENOENT;
  std::string name = command[0];
  std::ranges::replace_if(name, [](unsigned char c) { return c < 0x20 || c >= 0x7f; }, '?');
  ::dprintf(STDERR_FILENO, "sallyport-runner: cannot run '%s' in the jail: %s%s\n", name.c_str(),
            std::strerror(errno),
            missing ? "; a program or interpreter outside /usr needs --read or --copy" : "");
  ::_exit(missing ? 127 : 126);
}

int reap_until(pid_t child, int lifeline, std::uint64_t backstop_ms, const std::function<void()>& tick) {
  using Clock = std::chrono::steady_clock;
  const sigset_t signals = child_signal();
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  const base::Fd endings(must(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch the job"));
  const auto deadline = Clock::now() + std::chrono::milliseconds(backstop_ms);
  while (true) {
    if (tick) tick();
    if (const auto status = reap(child)) return *status;
    std::array<pollfd, 2> events{{{endings.get(), POLLIN}, {lifeline, POLLIN}}};
    if (::poll(events.data(), events.size(), tick ? 100 : 1000) < 0 && errno != EINTR) ::_exit(1);
    if (events[1].revents != 0 || (backstop_ms != 0 && Clock::now() > deadline)) ::_exit(1);
    signalfd_siginfo ignored{};
    if (::read(endings.get(), &ignored, sizeof ignored) < 0 && errno != EAGAIN) ::_exit(1);
  }
}

}  // namespace sallyport::runner::init
