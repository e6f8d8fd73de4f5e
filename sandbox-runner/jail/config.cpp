#include "sandbox-runner/jail/config.hpp"

#include <sys/resource.h>

#include "base/result_macros.hpp"
#include "sandbox-runner/jail/root.hpp"
#include "sandbox-runner/jail/variables.hpp"

namespace sallyport::runner {
namespace {

using Kind = protocol::Node::Kind;
using Nodes = std::vector<protocol::Node>;

void add_own_files(Nodes& nodes) {
  const std::string id = std::to_string(protocol::job_uid);
  nodes.push_back(
      {Kind::file, "/etc/passwd",
       "job:x:" + id + ":" + id + ":job:/home/job:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"});
  nodes.push_back({Kind::file, "/etc/group", "job:x:" + id + ":\nnogroup:x:65534:\n"});
  nodes.push_back({Kind::file, "/etc/hosts", "127.0.0.1 localhost jail\n::1 localhost\n"});
  nodes.push_back({Kind::file, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"});
  nodes.push_back({Kind::link, "/var/tmp", "/tmp"});
  nodes.push_back({Kind::folder, "/inputs"});
  for (const char* path : writable_folders) nodes.push_back({Kind::scratch, path});
  for (const char* path : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"})
    nodes.push_back({Kind::device, path, path});
}

std::vector<protocol::ResourceLimit> resource_limits(const Limits& limits, const RuntimeSetup& runtime,
                                                     bool weak) {
  std::vector<protocol::ResourceLimit> all = runtime.limits;
  all.push_back({RLIMIT_NOFILE, limits.open_files, limits.open_files, "--open-files"});
  if (!weak) return all;
  const std::uint64_t seconds = std::chrono::ceil<std::chrono::seconds>(limits.cpu_time).count();
  all.push_back({RLIMIT_CPU, seconds, seconds + 1, "--cpu-time"});
  all.insert(all.end(), runtime.weak_limits.begin(), runtime.weak_limits.end());
  return all;
}

}  // namespace

base::Result<protocol::JailConfig> make_jail_config(const Plan& plan, const RuntimeSetup& runtime,
                                                    const std::string& ca_certificate, bool weak_limits) {
  const bool inspected = !ca_certificate.empty();
  ASSIGN_OR_RETURN(Nodes nodes, system_nodes(plan->root));
  add_own_files(nodes);
  nodes.insert(nodes.end(), runtime.nodes.begin(), runtime.nodes.end());
  if (inspected)
    nodes.push_back({Kind::file, trust_bundle, system_certificates(plan->root) + ca_certificate});
  for (const auto& [name, content] : plan->inline_inputs)
    nodes.push_back({Kind::file, "/inputs/" + name, content});
  for (const Share& share : plan->shares) nodes.push_back({Kind::share, share.target, share.source});

  const Limits& limits = plan->limits;
  return protocol::JailConfig{
      .runtime = runtime.config,
      .process = {jail_variables(plan, inspected), resource_limits(limits, runtime, weak_limits)},
      .nodes = std::move(nodes),
      .uid = runtime.uid,
      .disk_bytes = limits.disk,
      .disk_inodes = limits.disk_inodes,
      // A second late, so that the runner normally ends the jail, and knows why.
      .lifetime_ms = static_cast<std::uint64_t>(limits.wall_time.count()) + 1000};
}

}  // namespace sallyport::runner
