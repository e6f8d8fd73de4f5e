#include "sandbox-runner/jail/jailer.hpp"

#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>

#include "sandbox-runner/egress/control.hpp"
#include "sandbox-runner/jail/blueprint.hpp"
#include "sandbox-runner/jail/identity.hpp"
#include "sandbox-runner/jail/init_process.hpp"
#include "sandbox-runner/jail/watchdog.hpp"
#include "sandbox-runner/system/embedded.hpp"

namespace sallyport::runner {
namespace {

using base::Fd;
using Kind = wire::Message::Kind;

/// The host's tasks. Under gVisor the guest's kernel applies --processes, and this only bounds runsc, which
/// needs threads of its own and several host tasks for each of the guest's.
std::uint64_t host_tasks(const Plan& plan) {
  const std::uint64_t processes = plan->limits.processes;
  return plan->runtime == Runtime::gvisor ? 16 * processes + 256 : processes + 1;
}

base::Duration cpu_time_of(const rusage& usage) {
  return base::Duration((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                        (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
}

/// One job, from nothing back to nothing. Members go in reverse order: init, and with it every process,
/// before the proxy, the cgroups and the user id.
class Run {
 public:
  Run(const Plan& plan, const Streams& streams, const Cancellation& cancellation, Report& report)
      : plan_(plan),
        cancellation_(cancellation),
        report_(report),
        relay_(streams, identity_.uid(), identity_.gid()) {
    report.host_uid = identity_.uid();
    if (plan->runtime == Runtime::gvisor) runsc_.emplace();
    report.runtime_version = runsc_ ? runsc_->version : SALLYPORT_VERSION;
  }

  /// Returns the job's /outputs.
  Fd execute(const base::Result<std::unique_ptr<CgroupHome>>& home, int init_program) {
    if (plan_->network) std::visit([&](const auto& proxy) { proxy_.emplace(proxy); }, plan_->network->proxy);
    // On v2 init is born in its cgroup. On v1 it joins later, so we make them while it makes the network.
    const bool born_inside = home && (*home)->paths().v2;
    if (born_inside) make_cgroup(home);
    launch(init_program);
    if (!born_inside) make_cgroup(home);
    Fd outputs = build(home ? home->get() : nullptr);
    if (cancellation_.requested()) {
      report_.outcome = Outcome::cancelled;
      return {};
    }
    supervise(outputs.get());
    return outputs;
  }

 private:
  void make_cgroup(const base::Result<std::unique_ptr<CgroupHome>>& home) {
    try {
      if (!home) throw Failure(home.error().message);
      cgroup_.emplace(**home, plan_->id, plan_->limits, host_tasks(plan_));
      report_.enforcement = (*home)->paths().v2 ? "cgroup-v2" : "cgroup-v1";
    } catch (const Failure& failure) {
      if (!plan_->allow_weak_limits) {
        throw Failure("cannot enforce the quotas: " + std::string(failure.what()) +
                      ". `run --allow-weak-limits` accepts per-process rlimits instead");
      }
      report_.enforcement = "rlimits";
    }
  }

  void launch(int program) {
    init_.emplace(InitProcess::Launch{program, relay_.job_ends(), cgroup_ ? cgroup_->clone_target() : -1,
                                      proxy_.has_value()});
    relay_.close_job_ends();
    // runsc has to be the root of its user namespace. On the host it is the job's user all the same.
    const unsigned inside = runsc_ ? 0 : wire::job_id;
    try {
      identity_.map_into(init_->pid(), inside, inside);
    } catch (const Failure& failure) {
      if (init_->process().ends_within(100)) init_->wait();  // If init gave up first, it knows the cause.
      throw Failure(failure.what() + namespace_advice());
    }
  }

  void send_blueprint(const std::string& ca_certificate) {
    wire::Blueprint blueprint = draw_blueprint(plan_, ca_certificate, !cgroup_);
    if (runsc_) runsc_->apply_to(blueprint);
    blueprint.drop_groups = identity_.is_own();
    std::vector<Fd> files = cgroup_ ? cgroup_->open_task_files() : std::vector<Fd>();
    blueprint.cgroups = static_cast<int>(files.size());
    for (wire::Node& node : blueprint.nodes) {
      Fd tree = node.kind == wire::Node::Kind::share ? identity_.open_as_owner(node.source) : Fd();
      if (!tree) continue;
      files.push_back(std::move(tree));
      node.tree = static_cast<int>(files.size());
    }
    const Fd encoded = memory_file("blueprint", wire::encode(std::move(blueprint)));
    std::vector<int> fds{encoded.get()};
    for (const Fd& file : files) fds.push_back(file.get());
    init_->send({Kind::build}, fds);
  }

  Fd build(const CgroupHome* home) {
    try {
      send_blueprint(proxy_ ? proxy_->attach(plan_->id, *plan_->network, plan_->limits,
                                             init_->receive(Kind::listener).get())
                            : "");
      if (cgroup_) home->sweep();  // While init is busy.
      if (!plan_->copy.empty()) init_->send_folder(plan_->copy, [&] { return cancellation_.requested(); });
      init_->send({Kind::copied});
      return init_->receive(Kind::built);
    } catch (const Failure&) {
      if (!cgroup_ || !cgroup_->ran_out_of_memory()) throw;
      throw Failure("the jail and the files copied into it do not fit in memory; raise --memory");
    }
  }

  void supervise(int disk) {
    Watchdog watchdog({init_->process(), plan_->limits, cgroup_ ? &*cgroup_ : nullptr, disk, cancellation_});
    init_->send({Kind::start});
    const bool logs_fit = relay_.run(init_->process().fd(), plan_->limits.log_bytes);
    if (!logs_fit) init_->process().kill();
    const Watchdog::Findings& findings = watchdog.finish();
    if (!findings.error.empty()) throw Failure(findings.error);
    // runsc fails in its own ways when the kernel kills part of it for memory.
    const auto ending = catch_failure([&] { return init_->wait(); });
    if (!ending && !findings.verdict) throw Failure(ending.error().message);

    measure(findings, ending ? *ending : InitProcess::Ending());
    if (findings.verdict || !logs_fit) {
      report_.outcome = findings.verdict.value_or(Outcome::log_bytes);
    } else {
      judge(ending->status);
    }
  }

  void measure(const Watchdog::Findings& findings, const InitProcess::Ending& ending) {
    report_.usage = {findings.wall_time, cgroup_ ? findings.cpu_time : cpu_time_of(ending.usage),
                     cgroup_ ? cgroup_->peak_memory() : std::nullopt, findings.most_disk, relay_.bytes()};
    if (proxy_) report_.egress = proxy_->finish();
    if (findings.disk_full) report_.limits_hit.emplace_back("disk");
    if (ending.processes_full || (cgroup_ && cgroup_->refused_a_fork()))
      report_.limits_hit.emplace_back("processes");
    if (report_.egress && report_.egress->budget_exhausted) report_.limits_hit.emplace_back("egress");
  }

  /// The outcome of a job that we did not end.
  void judge(std::optional<int> status) {
    const int signal = !status ? SIGKILL : WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
    if (!status && report_.usage.wall_time >= plan_->limits.wall_time) {
      report_.outcome = Outcome::wall_time;  // Init's backstop, while this process was stopped.
    } else if (!cgroup_ && signal == SIGXCPU) {
      report_.outcome = Outcome::cpu_time;
    } else if (signal != 0) {
      report_.outcome = Outcome::signalled;
      report_.signal = signal;
    } else {
      report_.outcome = Outcome::exited;
      report_.exit_code = WEXITSTATUS(*status);
    }
  }

  const Plan& plan_;
  const Cancellation& cancellation_;
  Report& report_;
  Identity identity_;
  StreamRelay relay_;
  std::optional<Runsc> runsc_;
  std::optional<JobCgroup> cgroup_;
  std::optional<ProxyLink> proxy_;
  std::optional<InitProcess> init_;
};

}  // namespace

Jailer::Jailer()
    : cgroups_(catch_failure([] { return std::make_unique<CgroupHome>(); })),
      init_program_(catch_failure([] { return memory_file("sallyport-init", embedded::init_program()); })) {}

Jailer::~Jailer() = default;

std::vector<std::string> Jailer::cgroup_folders() const {
  if (!cgroups_) return {};
  const CgroupPaths& paths = (*cgroups_)->paths();
  return {paths.folders.begin(), paths.v2 ? paths.folders.begin() + 1 : paths.folders.end()};
}

Finished Jailer::run(const Plan& plan, const Streams& streams, const Cancellation& cancellation) const {
  Finished finished;
  Report& report = finished.report;
  utsname host{};
  ::uname(&host);
  report.job = plan->id;
  report.limits = plan->limits;
  report.runtime = plan->runtime;
  report.kernel = host.release;
  try {
    if (!init_program_) throw Failure(init_program_.error().message);
    Fd outputs = Run(plan, streams, cancellation, report).execute(cgroups_, init_program_->get());
    if (report.ended_by_itself() || plan->keep_partial) finished.outputs = std::move(outputs);
  } catch (const Failure& failure) {
    report.outcome = Outcome::setup_failed;
    report.error = failure.what();
  }
  return finished;
}

}  // namespace sallyport::runner
