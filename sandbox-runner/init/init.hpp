#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox-runner/init/wire.hpp"

/// The jail's first process: a small static program, carried inside the runner. Because it is a fresh exec
/// with no environment, none of the runner's memory is in the jail. Any step that fails ends it, and the
/// jail.
namespace sallyport::runner::init {

/// Where the job's root is put together, relative to the staging tmpfs.
constexpr const char* root_folder = "root";

// main.cpp: talking to the runner.
void tell(const wire::Message& message, std::span<const int> fds = {});
/// From now on `tell` overwrites this file. A gVisor guest has no other way to the outside.
void tell_through(base::Fd file);
[[noreturn]] void fail(std::string_view step, int code = errno);

template <typename T>
T must(T result, std::string_view step) {
  if (result < 0) fail(step);
  return result;
}

std::string read_whole(int file);
void write_file(int folder, const std::string& path, std::string_view content, mode_t mode);

// root.cpp: the file system.
/// A detached read-only mount for each node that shows a host path, in the order of the nodes.
std::vector<base::Fd> open_sources(const wire::Blueprint& blueprint, std::vector<base::Fd>& passed);
/// Makes a staging tmpfs the working directory, and builds the job's root in it.
void build_root(const wire::Blueprint& blueprint, std::vector<base::Fd> sources);
base::Fd open_read_only(const std::string& path, unsigned long attributes);
void attach(const base::Fd& tree, const char* root, const std::string& target);
void mount_proc(const char* root, const char* hide);
void make_read_only(const char* mount);
/// Makes `folder` the root, and drops every other mount.
void enter(const char* folder);
void copy_in(const wire::Message& entry, int home, int source);

// job.cpp: running the command.
void confine(const wire::Job& job);
pid_t start(const std::vector<std::string>& command, const std::vector<std::string>& environment);
/// Reaps until `child` ends, and returns its wait status. Exits if `lifeline` closes, or after `backstop_ms`.
int reap_until(pid_t child, int lifeline, std::uint64_t backstop_ms, const std::function<void()>& tick = {});

// gvisor.cpp: the same job, one level down.
[[noreturn]] void run_under_gvisor(const wire::Blueprint& blueprint, const base::Fd& runsc);
[[noreturn]] void run_as_guest();

}  // namespace sallyport::runner::init
