#include "sandbox-runner/jail/blueprint.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox-runner/system/embedded.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {
namespace {

using Kind = wire::Node::Kind;
using Nodes = std::vector<wire::Node>;
using Variables = std::map<std::string, std::string>;

const char* const trust_bundle = "/etc/sallyport/ca-bundle.pem";

/// What programs under /usr need from /etc. None of it is secret, or tells about the host's users or network.
constexpr std::array shared_settings{"alternatives",
                                     "ld.so.cache",
                                     "ssl/certs",
                                     "ssl/openssl.cnf",
                                     "ssl/cert.pem",
                                     "pki/tls/certs",
                                     "pki/ca-trust",
                                     "ca-certificates/extracted",
                                     "crypto-policies",
                                     "fonts",
                                     "mime.types",
                                     "protocols",
                                     "services",
                                     "os-release",
                                     "debian_version",
                                     "matplotlibrc",
                                     "R"};
constexpr std::array system_bundles{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                    "/etc/ssl/cert.pem"};

void add_system(Nodes& nodes, const std::string& root) {
  nodes.push_back({Kind::system, "/usr", root + "/usr"});
  for (const char* path : {"/bin", "/sbin", "/lib", "/lib32", "/lib64"}) {
    if (const auto link = link_text(AT_FDCWD, root + path)) {
      nodes.push_back({Kind::link, path, *link});
    } else if (exists(root + path)) {
      nodes.push_back({Kind::system, path, root + path});
    }
  }
  const base::Fd etc = open_folder(AT_FDCWD, root + "/etc");
  if (!etc) return;
  const auto add = [&](const std::string& name) {
    nodes.push_back({Kind::system, "/etc/" + name, root + "/etc/" + name});
  };
  for (const char* name : shared_settings) {
    struct stat info{};
    if (::fstatat(etc.get(), name, &info, 0) < 0) continue;
    // A small file is quicker to copy than to mount.
    const bool small = S_ISREG(info.st_mode) && (info.st_mode & S_IROTH) != 0 && info.st_size <= 16 * 1024;
    const auto content = small ? read_at(etc.get(), name) : std::nullopt;
    content ? nodes.push_back({Kind::file, "/etc/" + std::string(name), *content}) : add(name);
  }
  // Debian's JDK does not start without its settings, whose folder is named after its version.
  const base::Fd jvms = open_folder(AT_FDCWD, root + "/usr/lib/jvm");
  for (const std::string& jvm : jvms ? or_fail(list_folder(jvms.get())) : std::vector<std::string>()) {
    const std::string name = jvm.substr(0, jvm.rfind('-'));  // Without the architecture.
    if (name.ends_with("-openjdk") && ::faccessat(etc.get(), name.c_str(), F_OK, 0) == 0) add(name);
  }
}

void add_own_files(Nodes& nodes) {
  const std::string id = std::to_string(wire::job_id);
  nodes.push_back(
      {Kind::file, "/etc/passwd",
       "job:x:" + id + ":" + id + ":job:/home/job:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"});
  nodes.push_back({Kind::file, "/etc/group", "job:x:" + id + ":\nnogroup:x:65534:\n"});
  nodes.push_back({Kind::file, "/etc/hosts", "127.0.0.1 localhost jail\n::1 localhost\n"});
  nodes.push_back({Kind::file, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"});
  nodes.push_back({Kind::link, "/var/tmp", "/tmp"});
  nodes.push_back({Kind::folder, "/inputs"});
  for (const char* path : {"/home/job", "/outputs", "/tmp", "/dev/shm"})
    nodes.push_back({Kind::scratch, path});
}

void add_kernel_files(Nodes& nodes, Runtime runtime) {
  for (const char* path :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    nodes.push_back({Kind::device, path, path});
  }
  if (runtime == Runtime::gvisor) {  // The guest's kernel makes its own; these are its mount points.
    for (const char* path : {"/proc", "/sys", "/dev/pts"}) nodes.push_back({Kind::folder, path});
    return;
  }
  nodes.push_back({Kind::proc, "/proc"});
  nodes.push_back({Kind::terminals, "/dev/pts"});
  nodes.push_back({Kind::link, "/dev/ptmx", "pts/ptmx"});
  nodes.push_back({Kind::link, "/dev/fd", "/proc/self/fd"});
  nodes.push_back({Kind::link, "/dev/stdin", "fd/0"});
  nodes.push_back({Kind::link, "/dev/stdout", "fd/1"});
  nodes.push_back({Kind::link, "/dev/stderr", "fd/2"});
}

std::string system_trust(const std::string& root) {
  for (const char* path : system_bundles) {
    if (const auto bundle = read_at(AT_FDCWD, root + path)) return *bundle + "\n";
  }
  return "";
}

bool allows_loopback(const Network& network) {
  const auto* proxy = std::get_if<PrivateProxy>(&network.proxy);
  return proxy != nullptr && std::ranges::any_of(proxy->allow, [](std::string_view host) {
           return host.starts_with("127.") || host.starts_with("[::1]") || host.starts_with("localhost");
         });
}

void add_proxy_variables(Variables& variables, const Network& network) {
  const auto set = [&](const std::string& name, const std::string& value) {
    variables[name] = variables[base::to_lower(name)] = value;
  };
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}) {
    set(name, "http://127.0.0.1:" + std::to_string(wire::proxy_port));
  }
  // A job's tests talk to its own servers, unless the user has said that loopback means the host's.
  set("NO_PROXY", allows_loopback(network) ? "" : "localhost,127.0.0.1,::1");
  variables["NODE_USE_ENV_PROXY"] = "1";
}

std::vector<std::string> environment(const Plan& plan, bool inspected) {
  Variables variables{{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                      {"HOME", "/home/job"},
                      {"USER", "job"},
                      {"LOGNAME", "job"},
                      {"LANG", "C.UTF-8"},
                      // What a job printed before a limit killed it is not lost in a buffer.
                      {"PYTHONUNBUFFERED", "1"}};
  // These libraries start a thread for each of the host's cores, and abort if the process limit refuses one.
  const auto share = static_cast<std::uint64_t>(plan->limits.cpus + 0.99);
  const std::uint64_t threads = std::max<std::uint64_t>(1, std::min(share, plan->limits.processes / 8));
  for (const char* name :
       {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
        "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "GOMAXPROCS", "PYTHON_CPU_COUNT"}) {
    variables[name] = std::to_string(threads);
  }
  if (plan->network) add_proxy_variables(variables, *plan->network);
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
                           "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"}) {
    if (inspected) variables[name] = trust_bundle;
  }
  for (const auto& [name, value] : plan->environment) variables[name] = value;

  std::vector<std::string> lines;
  for (const auto& [name, value] : variables) lines.emplace_back(name).append("=").append(value);
  return lines;
}

std::vector<wire::ResourceLimit> resource_limits(const Plan& plan, bool weak) {
  const Limits& limits = plan->limits;
  const bool native = plan->runtime == Runtime::native;
  std::vector<wire::ResourceLimit> all{{RLIMIT_NOFILE, limits.open_files, limits.open_files, "--open-files"}};
  // Exactly 1 also keeps the kernel from piping a core to a handler on the host, which 0 does not.
  rlimit core{};
  ::getrlimit(RLIMIT_CORE, &core);
  const std::uint64_t no_core = std::min<std::uint64_t>(native ? 1 : 0, core.rlim_max);
  all.push_back({RLIMIT_CORE, no_core, no_core, "the core size"});
  const std::uint64_t with_init = limits.processes + 1;
  if (weak || !native) all.push_back({RLIMIT_NPROC, with_init, with_init, "--processes"});
  if (weak) {
    const std::uint64_t seconds = std::chrono::ceil<std::chrono::seconds>(limits.cpu_time).count();
    all.push_back({RLIMIT_CPU, seconds, seconds + 1, "--cpu-time"});
    // Node, Go and Java reserve far more address space than they use, so RLIMIT_AS would stop them starting.
    all.push_back({native ? RLIMIT_DATA : RLIMIT_AS, limits.memory, limits.memory, "--memory"});
  }
  return all;
}

}  // namespace

wire::Blueprint draw_blueprint(const Plan& plan, const std::string& ca_certificate, bool weak_limits) {
  wire::Blueprint blueprint;
  blueprint.job = {plan->command, environment(plan, !ca_certificate.empty()),
                   resource_limits(plan, weak_limits)};
  blueprint.disk_bytes = plan->limits.disk;
  blueprint.disk_inodes = plan->limits.disk_inodes;
  blueprint.backstop_ms = plan->limits.wall_time.count() + 1000;

  Nodes& nodes = blueprint.nodes;
  const std::string root = plan->system == "/" ? "" : plan->system;
  add_system(nodes, root);
  add_own_files(nodes);
  add_kernel_files(nodes, plan->runtime);
  if (!ca_certificate.empty())
    nodes.push_back({Kind::file, trust_bundle, system_trust(root) + ca_certificate});
  for (const auto& [name, content] : plan->inline_inputs)
    nodes.push_back({Kind::file, "/inputs/" + name, content});
  for (const Share& share : plan->shares) nodes.push_back({Kind::share, share.target, share.source});
  return blueprint;
}

Runsc::Runsc() {
  const auto found = find_on_path("runsc");
  if (!found) throw Failure("--runtime gvisor needs `runsc` on PATH; install it (Debian: apt install runsc)");
  path = *found;
  auto [output, input] = make_pipe();
  const Process process = Process::spawn({path, "--version"}, {{input.get(), STDOUT_FILENO}});
  input.reset();
  std::array<char, 256> buffer{};
  const ssize_t size = process.ends_within(30'000) ? ::read(output.get(), buffer.data(), buffer.size()) : 0;
  std::string_view text(buffer.data(), std::max<ssize_t>(size, 0));
  constexpr std::string_view opening = "runsc version ";
  if (!text.starts_with(opening))
    throw Failure(base::quote(path) + " does not answer --version as runsc does");
  text.remove_prefix(opening.size());
  version = base::take_until(text, '\n');
}

// The OCI configuration holds nothing that a user wrote: the guest's init reads the job from a file. Paths
// are those of init's staging area, where "root" is the very tree that a native job would get.
void Runsc::apply_to(wire::Blueprint& blueprint) const {
  const auto bind = [](const std::string& source, const std::string& target) {
    return R"({"type": "bind", "options": ["rbind", "rw", "nosuid", "nodev"], "source": ")" + source +
           R"(", "destination": ")" + target + R"("})";
  };
  std::vector<std::string> mounts{bind("/exchange", "/.sallyport/exchange")};
  for (const wire::Node& node : blueprint.nodes) {
    if (node.kind == Kind::scratch) mounts.push_back(bind("/root" + node.target, node.target));
  }
  const std::string preload = "/.sallyport/preload.so";
  blueprint.nodes.push_back({Kind::file, preload, std::string(embedded::preload_library())});
  blueprint.nodes.push_back({Kind::file, "/etc/ld.so.preload", preload + "\n"});
  blueprint.runsc = path;
  blueprint.runsc_config =
      R"({"ociVersion": "1.0.2", "hostname": "jail", "root": {"path": "/root", "readonly": true},
    "process": {"args": ["/.sallyport/init", "guest"], "cwd": "/", "user": {"uid": 0, "gid": 0},
                "capabilities": {}, "noNewPrivileges": true,
                "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 1048576, "hard": 1048576}]},
    "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "uts"}]},
    "mounts": [)" +
      base::join(mounts, ", ") + "]}";
}

}  // namespace sallyport::runner
