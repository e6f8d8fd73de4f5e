#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox-runner/protocol/config.hpp"
#include "sandbox-runner/protocol/messages.hpp"
#include "sandbox-runner/system/packet.hpp"

/// The jail's first process: a small static program, carried inside the runner. Because it is a fresh exec
/// with no environment, none of the runner's memory is in the jail. Any step that fails ends it, and the
/// jail.
namespace sallyport::runner::init {

/// Where the job's root is put together, relative to the staging tmpfs.
constexpr const char* root_folder = "root";

// channel.cpp: talking to the runner.
struct Received {
  protocol::Request request;
  std::vector<base::Fd> fds;
};
Received receive();
void send(const protocol::Event& event, std::span<const int> fds = {});
[[noreturn]] void fail(std::string_view step, int code = errno);

template <typename T>
T must(T result, std::string_view step) {
  if (result < 0) fail(step);
  return result;
}

// files.cpp: reading and writing.
std::string read_whole(int file);
void write_file(int folder, const std::string& path, std::string_view content, mode_t mode);
/// Carries out Copy requests until Start.
void fill_home(int home);
// These two run in a process of their own, with the job's rights and its view of the files, so no link leads
// out of the jail. Each returns an errno, or 0.
int put_file(const protocol::Put& request, int from);
int get_file(const protocol::Get& request, int to);

// root.cpp: the file system.
/// A detached read-only mount for each node that shows a host path, in the order of the nodes.
std::vector<base::Fd> open_sources(const protocol::JailConfig& config, std::vector<base::Fd>& passed);
/// Makes a staging tmpfs the working directory, and builds the job's root in it.
void build_root(const protocol::JailConfig& config, std::vector<base::Fd> sources);
base::Fd open_read_only(const std::string& path, unsigned long attributes);
void attach(const base::Fd& tree, const char* root, const std::string& target);
void mount_proc(const char* root, const char* hide);
void make_read_only(const char* mount);
/// Makes `folder` the root, and drops every other mount.
void enter(const char* folder);

// confine.cpp: the limits that init puts on itself, and that every command inherits.
void confine(const protocol::ProcessConfig& config);

// supervisor.cpp: running commands.
/// Init's one place to wait. It exits when the runner has gone, or when the jail's lifetime is over.
class Waiter {
 public:
  explicit Waiter(std::uint64_t lifetime_ms);
  /// Returns when a child may have ended or `most` has passed, or with true when a request has come.
  bool wait(bool for_requests, std::optional<std::chrono::milliseconds> most = {}) const;

 private:
  base::Fd child_signals_;
  std::chrono::steady_clock::time_point deadline_;
};

/// How the supervisor notices that the jail is at its process limit, where no cgroup does.
struct ProcessLimitCheck {
  bool (*is_reached)() = nullptr;
  std::optional<std::chrono::milliseconds> interval;
};
/// Says Ready, and then serves the runner's requests.
[[noreturn]] void supervise(const protocol::JailConfig& config, ProcessLimitCheck check = {});

// native.cpp and gvisor.cpp: what each runtime does once the root is built.
[[noreturn]] void run(const protocol::NativeRuntime& runtime, const protocol::JailConfig& config);
[[noreturn]] void run(const protocol::GvisorRuntime& runtime, const protocol::JailConfig& config);
[[noreturn]] void run_as_guest();

}  // namespace sallyport::runner::init
