#include "proxy/server/systemd.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/notify.hpp"
#include "base/text.hpp"

namespace sallyport::proxy::systemd {
namespace {

constexpr int first_passed_socket = 3;

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

[[noreturn]] void stand_in_for(pid_t child, const sigset_t& signals) {
  // The passed sockets have to close when the child closes them.
  ::close_range(first_passed_socket, ~0U, 0);
  while (true) {
    const int signal = ::sigwaitinfo(&signals, nullptr);
    if (signal == SIGHUP) ::kill(child, SIGHUP);
    if (signal == SIGTERM || signal == SIGINT) ::_exit(0);
    int status = 0;
    if (::waitpid(child, &status, WNOHANG) == child)
      ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
  }
}

}  // namespace

std::vector<Listener> take_passed_sockets() {
  std::vector<Listener> sockets;
  if (variable("LISTEN_PID") != std::to_string(::getpid())) return sockets;
  const std::uint64_t count = base::parse_unsigned(variable("LISTEN_FDS")).value_or(0);
  std::string_view names = variable("LISTEN_FDNAMES");
  for (int fd = first_passed_socket; sockets.size() < count && ::fcntl(fd, F_SETFD, FD_CLOEXEC) == 0; ++fd)
    sockets.push_back({std::string(base::take_until(names, ':')), base::Fd(fd)});
  return sockets;
}

void store_sockets(const std::vector<Listener>& listeners) {
  std::vector<int> sockets;
  sockets.reserve(listeners.size());
  for (const Listener& listener : listeners) sockets.push_back(listener.socket.get());
  base::notify_service_manager("FDSTORE=1\nFDNAME=listener", sockets);
}

void clear_store() {
  base::notify_service_manager("FDSTOREREMOVE=1\nFDNAME=listener");
}

base::Status continue_in_child() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return base::system_error("cannot start the proxy's process");
  if (child > 0) stand_in_for(child, signals);
  if (::prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || ::getppid() != parent)
    return base::Error{"the proxy was stopped while it started"};
  return {};
}

}  // namespace sallyport::proxy::systemd
