#include "sandbox-runner/commands/signals.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <csignal>
#include <system_error>

#include "sandbox-runner/files/watch.hpp"

namespace sallyport::runner::commands {
namespace {

/// It stays open for good, because a signal can come at any time.
int signal_count = -1;

}  // namespace

// A handler rather than a signalfd, because jails and proxies would inherit a mask that blocks these signals.
StopSignals::StopSignals() {
  signal_count = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
  base::Fd reader(::fcntl(signal_count, F_DUPFD_CLOEXEC, 0));
  if (!reader) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  watcher_ = watch_descriptor(std::move(reader), [this] {
    if (!first_.request_stop()) second_.request_stop();
  });
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) { ::eventfd_write(signal_count, 1); };
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

}  // namespace sallyport::runner::commands
