#include "sandbox-runner/jail/jailer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "sandbox-runner/jail/config.hpp"
#include "sandbox-runner/jail/jail.hpp"
#include "sandbox-runner/system/embedded.hpp"

namespace sallyport::runner {
namespace {

using base::Fd;
using Home = base::Result<std::unique_ptr<CgroupHome>>;

bool is_only_roots_to_change(int program) {
  struct stat info{};
  if (::fstat(program, &info) < 0 || info.st_mode != (S_IFREG | 0755)) return false;
  const auto is_root = is_host_root(info.st_uid);
  return is_root && *is_root;
}

/// What a report says even if no jail could be made.
Report blank_report(const Plan& plan) {
  utsname host{};
  ::uname(&host);
  return {.job = plan->id, .limits = plan->limits, .runtime = plan->runtime, .kernel = host.release};
}

/// The steps that make one jail.
struct Builder {
  /// Up to the point where init has all that it needs.
  base::Status start(int program) {
    if (plan->network) {
      ASSIGN_OR_RETURN(jail.proxy, ControlClient::open(*plan->network));
    }
    // On v2 init is born in its cgroup. On v1 it joins later, so we make them while it makes the network.
    const bool born_inside = home && (*home)->paths().v2;
    if (born_inside) RETURN_IF_ERROR(make_cgroup());
    const int cgroup = jail.cgroup ? jail.cgroup->clone_target() : -1;
    ASSIGN_OR_RETURN(jail.init, InitProcess::start(program, cgroup, jail.proxy.has_value()));
    if (const auto mapped = jail.identity.map_into(jail.init->pid(), runtime.uid, runtime.uid); !mapped)
      return base::Error{mapped.error().message + namespace_advice()};
    if (!born_inside) RETURN_IF_ERROR(make_cgroup());
    ASSIGN_OR_RETURN(const std::string ca_certificate, attach_proxy());
    return send_config(ca_certificate);
  }

  /// Up to the point where the jail's files are in place.
  base::Status mount() {
    if (!plan->copy.empty()) RETURN_IF_ERROR(jail.init->send_folder(plan->copy, cancellation));
    RETURN_IF_ERROR(jail.init->send(protocol::Start{}));
    ASSIGN_OR_RETURN(jail.outputs, jail.init->receive(protocol::Mounted{}, cancellation));
    return {};
  }

  base::Status monitor() {
    ASSIGN_OR_RETURN(Fd event,
                     check_fd(::fcntl(cancellation.fd(), F_DUPFD_CLOEXEC, 0), "watch for a cancellation"));
    ASSIGN_OR_RETURN(jail.monitor,
                     Monitor::start({*jail.init, jail.cgroup ? &*jail.cgroup : nullptr, jail.outputs.get(),
                                     plan->limits, std::move(event), options.sample_usage}));
    return jail.monitor->wait_until_ready();
  }

  /// The likeliest cause of a failed step.
  base::Error explain(const base::Error& error) const {
    if (jail.cgroup && jail.cgroup->ran_out_of_memory())
      return {"the jail and the files copied into it do not fit in memory; raise --memory"};
    return jail.init ? jail.init->own_failure().value_or(error) : error;
  }

  std::string enforcement() const {
    if (!jail.cgroup) return "rlimits";
    return (*home)->paths().v2 ? "cgroup-v2" : "cgroup-v1";
  }

  base::Status make_cgroup() {
    auto cgroup = home ? JobCgroup::create(**home, plan->id, plan->limits, runtime.host_tasks) : home.error();
    if (cgroup) jail.cgroup = std::move(*cgroup);
    if (cgroup || plan->allow_weak_limits) return {};
    return base::Error{"cannot enforce the quotas: " + cgroup.error().message +
                       ". `run --allow-weak-limits` accepts per-process rlimits instead"};
  }

  /// Returns the certificate of the inspection CA, or nothing.
  base::Result<std::string> attach_proxy() {
    if (!jail.proxy) return std::string();
    ASSIGN_OR_RETURN(const Fd listener, jail.init->receive(protocol::Listening{}, cancellation));
    return jail.proxy->attach(plan->id, *plan->network, plan->limits, listener.get());
  }

  base::Status send_config(const std::string& ca_certificate) const {
    ASSIGN_OR_RETURN(auto config, make_jail_config(plan, runtime, ca_certificate, !jail.cgroup));
    config.drop_groups = jail.identity.is_own();
    config.sample_usage = options.sample_usage;
    std::vector<Fd> files;
    if (jail.cgroup) {
      ASSIGN_OR_RETURN(files, jail.cgroup->open_task_files());
    }
    config.cgroups = static_cast<int>(files.size());
    for (protocol::Node& node : config.nodes) {
      if (node.kind != protocol::Node::Kind::share) continue;
      ASSIGN_OR_RETURN(Fd tree, jail.identity.open_as_owner(node.source));
      if (!tree) continue;
      files.push_back(std::move(tree));
      node.tree = static_cast<int>(files.size());
    }
    ASSIGN_OR_RETURN(const Fd encoded, memory_file("config", protocol::encode(std::move(config))));
    std::vector<int> fds{encoded.get()};
    for (const Fd& file : files) fds.push_back(file.get());
    return jail.init->send(protocol::Build{}, fds);
  }

  const Plan& plan;
  const JailOptions& options;
  const Cancellation& cancellation;
  const Home& home;
  const RuntimeSetup& runtime;
  Jail::Resources& jail;
};

base::Result<Relayed> run_command(Jail& jail, const Command& command, const Streams& streams,
                                  std::uint64_t max_bytes) {
  ASSIGN_OR_RETURN(JailedProcess process, jail.exec(command));
  return relay(process, streams, max_bytes);
}

}  // namespace

Jailer::Jailer(base::Result<Fd> init_program)
    : cgroups_(CgroupHome::open()), init_program_(std::move(init_program)) {}

Jailer::Jailer() : Jailer(memory_file("sallyport-init", embedded::init_program())) {}

Jailer Jailer::with_installed_init() {
  Fd file(::open(beside_this_program("sallyport-init").c_str(), O_PATH | O_CLOEXEC));
  // A job can reach this file by executing /proc/self/exe, and has the rights of an ordinary runner's user.
  return file && is_only_roots_to_change(file.get()) ? Jailer(std::move(file)) : Jailer();
}

Jailer::~Jailer() = default;

std::vector<std::string> Jailer::cgroup_folders() const {
  if (!cgroups_) return {};
  const CgroupPaths& paths = (*cgroups_)->paths();
  return {paths.folders.begin(), paths.v2 ? paths.folders.begin() + 1 : paths.folders.end()};
}

base::Result<std::unique_ptr<Jail>> Jailer::create(const Plan& plan, const JailOptions& options,
                                                   const Cancellation& cancellation) const {
  if (!init_program_) return init_program_.error();
  ASSIGN_OR_RETURN(Identity identity, Identity::acquire());
  ASSIGN_OR_RETURN(const RuntimeSetup runtime, prepare_runtime(plan->runtime, plan->limits));
  auto resources = std::make_unique<Jail::Resources>(std::move(identity));
  Builder builder{plan, options, cancellation, cgroups_, runtime, *resources};
  if (const auto started = builder.start(init_program_->get()); !started)
    return builder.explain(started.error());
  // While init is busy. Once is enough, and its cost grows with the number of jails.
  if (resources->cgroup) std::call_once(swept_, [&] { (*cgroups_)->sweep(); });
  if (const auto mounted = builder.mount(); !mounted) return builder.explain(mounted.error());
  RETURN_IF_ERROR(builder.monitor());

  Report report = blank_report(plan);
  report.enforcement = builder.enforcement();
  report.runtime_version = runtime.version;
  report.host_uid = resources->identity.uid();
  return std::make_unique<Jail>(std::move(resources), std::move(report), plan->keep_partial);
}

Finished Jailer::run(const Plan& plan, const Streams& streams, const Cancellation& cancellation) const {
  const Command command{.arguments = plan->command, .merge_errors = streams.merged, .ends_jail = true};
  const base::Status valid = command.validate();
  const auto jail = valid ? create(plan, {.sample_usage = true}, cancellation) : valid.error();
  if (!jail) {
    Report report = blank_report(plan);
    report.outcome = cancellation.requested() ? Outcome::cancelled : Outcome::setup_failed;
    if (!cancellation.requested()) report.error = jail.error().message;
    return {std::move(report)};
  }

  const auto relayed = run_command(**jail, command, streams, plan->limits.log_bytes);
  Finished finished = (*jail)->stop();
  Report& report = finished.report;
  if (relayed) report.usage.log_bytes = relayed->bytes;
  // What ended the jail before we did stands.
  const bool stopped_by_us = report.outcome == Outcome::cancelled && !cancellation.requested();
  if (!relayed && stopped_by_us) {
    report.outcome = Outcome::jail_failed;
    report.error = relayed.error().message;
  } else if (relayed && relayed->overflowed && (stopped_by_us || report.ended_by_itself())) {
    report.outcome = Outcome::log_bytes;
    report.exit_code.reset();
    report.signal.reset();
    if (!plan->keep_partial) finished.outputs.reset();
  }
  return finished;
}

}  // namespace sallyport::runner
