#pragma once

#include <sys/resource.h>

#include <array>
#include <functional>

#include "sandbox-runner/init/wire.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

/// If this host is known to restrict user namespaces, "; " and how to lift that. Otherwise empty.
std::string namespace_advice();

/// The runner's handle on a jail's init, and so on the jail: when init dies, the kernel kills everything in
/// it. Its functions throw a Failure that carries init's own account of what went wrong.
class InitProcess {
 public:
  struct Launch {
    int program = -1;
    std::array<int, 3> stdio{};
    /// A cgroup v2 folder to start in, or -1.
    int cgroup = -1;
    bool with_proxy = false;
  };
  explicit InitProcess(const Launch& launch);

  pid_t pid() const { return pid_; }
  const Process& process() const { return process_; }

  void send(const wire::Message& message, std::span<const int> fds = {});
  /// The descriptor that comes with init's next message, which must be of this kind.
  base::Fd receive(wire::Message::Kind kind);
  /// Has init copy a host folder into the job's home, until `stop` says so. We open each file, since the
  /// job's user may not be allowed to; init writes it, so that it counts against the job's quotas.
  void send_folder(const std::string& path, const std::function<bool()>& stop);

  struct Ending {
    /// The command's wait status; empty if init was killed first.
    std::optional<int> status;
    bool processes_full = false;
    rusage usage{};
  };
  /// Returns once every process of the jail is dead.
  Ending wait();

 private:
  void send_entries(int folder, const std::string& prefix, const std::function<bool()>& stop);
  /// Empty once init has gone.
  std::optional<std::pair<wire::Message, base::Fd>> next();

  base::Fd channel_;
  Process process_;
  pid_t pid_ = 0;
};

}  // namespace sallyport::runner
