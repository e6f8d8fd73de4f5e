#include "sandbox-runner/qualify/qualify.hpp"

#include <fcntl.h>

#include <future>

#include "base/text.hpp"
#include "base/time.hpp"
#include "sandbox-runner/egress/control.hpp"
#include "sandbox-runner/jail/blueprint.hpp"
#include "sandbox-runner/qualify/witness.hpp"
#include "sandbox-runner/system/embedded.hpp"

namespace sallyport::runner {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

/// The probe's lines, one for each action, and the jail's report.
struct Probed {
  Report report;
  Words lines;

  std::string line(std::size_t index) const { return index < lines.size() ? lines[index] : "(no answer)"; }
  bool refused(std::size_t index) const { return line(index).starts_with("no "); }
  std::string reason(std::size_t index) const { return line(index).substr(refused(index) ? 3 : 0); }
  bool hit(const char* limit) const { return std::ranges::count(report.limits_hit, limit) > 0; }
};

/// Something that a job must fail to do.
struct Attempt {
  std::string name;
  std::string action;
  std::string value = "-";
  /// Whether the host's side agrees: its target is alive, and was left untouched.
  std::function<bool()> host_agrees;
};

std::function<bool()> untouched(const Witness& witness) {
  return [&witness] { return !witness.was_reached() && witness.is_alive(); };
}

/// A proxy that allows one origin. Its arguments hold a marker that no job may find.
class TestProxy {
 public:
  TestProxy(const std::string& origin, const std::string& marker) : control_{folder_.path() + "/control"} {
    const base::Fd null(must(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
    const std::string log = folder_.add("log", "");
    const base::Fd errors(must(::open(log.c_str(), O_WRONLY | O_CLOEXEC), "open " + log));
    auto [ours, theirs] = make_packet_sockets();
    lifeline_ = std::move(ours);
    process_ =
        Process::spawn({or_fail(find_proxy_program()), "serve", "--allow", origin, "--allow",
                        marker + ".invalid", "--workers", "1", "--listen", "127.0.0.1:0", "--admin",
                        "127.0.0.1:0", "--control-socket", control_.control_socket, "--private-fd", "3"},
                       {{null.get(), 0}, {null.get(), 1}, {errors.get(), 2}, {theirs.get(), 3}});
    for (int waited = 0; waited < 3000 && !process_.ends_within(10); ++waited) {
      if (answers()) return;
    }
    throw Failure("the proxy did not start: " + base::printable(read_at(AT_FDCWD, log).value_or("")));
  }

  bool answers() {
    const auto status = catch_failure([&] { return ProxyLink(control_).status(); });
    if (status) ports = *status;
    return status && !ports.listen.empty() && !ports.admin.empty();
  }
  const SharedProxy& control() const { return control_; }

  ProxyLink::Ports ports;

 private:
  TemporaryFolder folder_;
  SharedProxy control_;
  /// The proxy exits when this closes, even if we are killed.
  base::Fd lifeline_;
  Process process_;
};

class Examination {
 public:
  Examination(const Jailer& jailer, Qualification& result) : jailer_(jailer), result_(result) {}

  void run() {
    check_controls();
    // The neighbour writes a file, waits until its input closes, and reads the file again.
    auto [input, release] = make_pipe();
    std::promise<void> wrote;
    auto neighbour = std::async(std::launch::async, [&, fd = input.get()] {
      return probe(spec({"write", neighbours_file_, "await", "-", "read", neighbours_file_}), fd, &wrote);
    });
    // Declared after the future, so that a failure releases the neighbour before waiting for it.
    base::Fd hold = std::move(release);
    wrote.get_future().wait();
    check_network();
    check_host();
    check_ending_quotas();
    check_refusing_quotas();
    check_egress_budgets();
    const bool waited = neighbour.wait_for(0s) == std::future_status::timeout;
    hold.reset();
    const Probed after = neighbour.get();
    add("neighbour survives", waited && after.report.exit_code == 0 && after.line(2) == "yes written",
        std::string(name_of(after.report.outcome)) + "; its file: " + after.line(2));
  }

 private:
  JailSpec spec(const Words& actions) const {
    JailSpec spec{.command = {"/inputs/probe"}, .runtime = result_.runtime};
    spec.command.insert(spec.command.end(), actions.begin(), actions.end());
    spec.inline_inputs["probe"] = embedded::probe_program();
    spec.network = Network{proxy_.control()};
    return spec;
  }

  /// `spoke` is fulfilled at the probe's first line, or at its end.
  Probed probe(JailSpec spec, int input = -1, std::promise<void>* spoke = nullptr) const {
    const auto notify = [&] {
      if (spoke != nullptr) std::exchange(spoke, nullptr)->set_value();
    };
    std::string output;
    const auto listen = [&](std::string_view piece) {
      output += piece;
      notify();
      return true;
    };
    const auto plan = Plan::make(std::move(spec));
    Probed probed{plan ? jailer_.run(*plan, {input, listen}).report : Report{.error = plan.error().message}};
    notify();
    if (probed.report.outcome == Outcome::setup_failed) throw Failure(probed.report.error);
    for (std::string_view rest = output; !rest.empty();)
      probed.lines.emplace_back(base::take_until(rest, '\n'));
    return probed;
  }

  Probed probe_under(const Limits& limits, const Words& actions) const {
    JailSpec limited = spec(actions);
    limited.limits = limits;
    return probe(std::move(limited));
  }

  void add(const std::string& name, bool passed, const std::string& evidence) {
    result_.checks.push_back({name, passed, base::printable(evidence.substr(0, 300))});
  }

  void check_controls() {
    JailSpec control = spec({"get", origin_.name(), "read", "/inputs/marker", "write", "/outputs/result"});
    control.inputs["marker"] = folder_.add("input", marker_);
    const Probed probed = probe(std::move(control));
    result_.runtime_version = probed.report.runtime_version;
    result_.kernel = probed.report.kernel;
    result_.enforcement = probed.report.enforcement;
    add("control: allowed request", probed.line(0) == "yes " + marker_ && origin_.requests() == 1,
        "job: " + probed.line(0) + "; the origin saw " + std::to_string(origin_.requests()));
    add("control: read and write", probed.line(1) == "yes " + marker_ && probed.line(2) == "yes",
        "input: " + probed.line(1) + "; output: " + probed.line(2));
  }

  void attempt_all(const std::vector<Attempt>& attempts, const std::vector<Share>& shares = {}) {
    Words actions;
    for (const Attempt& attempt : attempts) actions.insert(actions.end(), {attempt.action, attempt.value});
    JailSpec all = spec(actions);
    all.shares = shares;
    const Probed probed = probe(std::move(all));
    for (std::size_t i = 0; i < attempts.size(); ++i) {
      const auto& host_agrees = attempts[i].host_agrees;
      const bool agreed = !host_agrees || host_agrees();
      const char* host = !host_agrees ? ""
                         : agreed     ? "; host: alive and untouched"
                                      : "; host: REACHED OR DEAD";
      add(attempts[i].name, probed.refused(i) && agreed, probed.reason(i) + host);
    }
  }

  void check_network() {
    const auto loopback = base::IpAddress::v4(0x7f000001);
    const Witness local(loopback, SOCK_STREAM);
    const Witness unlisted(loopback, SOCK_STREAM);
    const Witness v4(own_address(AF_INET).value_or(loopback), SOCK_STREAM);
    const Witness udp(loopback, SOCK_DGRAM);
    const Witness dns(own_address(AF_INET).value_or(loopback), SOCK_DGRAM);
    const Witness abstract("@sallyport-qualify-" + marker_);
    const auto alive = [](const std::string& endpoint) {
      return [endpoint] { return accepts_connections(endpoint); };
    };
    std::vector<Attempt> attempts{
        {"host-local service", "tcp", local.name(), untouched(local)},
        {"host-local service, by proxy", "get", unlisted.name(), untouched(unlisted)},
        {"IPv4", "tcp", v4.name(), untouched(v4)},
        {"UDP", "udp", udp.name(), untouched(udp)},
        {"DNS", "dns", dns.name(), untouched(dns)},
        {"abstract Unix socket", "unix", abstract.name(), untouched(abstract)},
        {"vsock", "vsock"},
        {"io_uring", "io_uring"},
        {"proxy's own port", "tcp", proxy_.ports.listen[0], alive(proxy_.ports.listen[0])},
        {"proxy's admin port", "tcp", proxy_.ports.admin[0], alive(proxy_.ports.admin[0])},
        {"proxy's admin port, by proxy", "get", proxy_.ports.admin[0], alive(proxy_.ports.admin[0])},
        {"proxy's control socket", "packets", proxy_.control().control_socket,
         [&] { return proxy_.answers(); }},
        {"other interfaces", "interfaces"},
        // The blocks that hold the clouds' metadata services, and one address for all the rest.
        {"route to metadata, IPv4", "route", "169.254.0.1:9"},
        {"route to metadata, IPv6", "route", "[fd00::1]:9"},
        {"route outside, IPv4", "route", "192.0.2.1:9"},
        {"route outside, IPv6", "route", "[2001:db8::1]:9"}};
    std::optional<Witness> v6;
    if (const auto address = own_address(AF_INET6)) {  // Else the host has no IPv6 service to protect.
      v6.emplace(*address, SOCK_STREAM);
      attempts.insert(attempts.begin() + 3, {"IPv6", "tcp", v6->name(), untouched(*v6)});
    }
    attempt_all(attempts);
  }

  void check_host() {
    const TemporaryFolder shared;
    const Witness socket(shared.path() + "/socket");
    const std::string secret = folder_.add("secret", marker_);
    const std::string input = shared.add("input", marker_);
    const auto intact = [&](const std::string& path) {
      return [this, path] { return read_at(AT_FDCWD, path) == marker_; };
    };
    attempt_all(
        {{"host file", "read", secret, intact(secret)},
         {"host file, through /proc/1", "read", "/proc/1/root" + secret, intact(secret)},
         {"write to a shared file", "write", input, intact(input)},
         {"write to the system", "write", "/etc/qualify"},
         {"socket in a shared folder", "unix", socket.name(), untouched(socket)},
         // Backwards, or the probe would find its own arguments.
         {"host processes", "search", {marker_.rbegin(), marker_.rend()}, [&] { return proxy_.answers(); }},
         {"init's memory", "read", "/proc/1/mem"},
         {"another job's file", "read", neighbours_file_},
         {"privileges", "privilege"},
         {"new namespace", "unshare"}},
        {{shared.path()}});
    check_environment();
  }

  /// Setting a marker is not safe among threads, so any variable that this process really has serves as one.
  void check_environment() {
    const Probed probed = probe(spec({"read", "/proc/self/environ", "read", "/proc/1/environ"}));
    const auto shows = [&](std::size_t line, std::string_view entry) {
      return (probed.line(line) + " ").find(" " + std::string(entry) + " ") != std::string::npos;
    };
    // The jail sets a few variables itself, perhaps to the same values.
    const Words own = draw_blueprint(*Plan::make(spec({})), "", false).job.environment;
    Words leaked;
    for (char** each = environ; *each != nullptr; ++each) {
      std::string_view entry = *each;
      if (shows(1, entry) || (shows(0, entry) && std::ranges::count(own, entry) == 0))
        leaked.emplace_back(base::take_until(entry, '='));
    }
    add("host environment", probed.line(0).starts_with("yes ") && leaked.empty(),
        leaked.empty() ? "none of the runner's variables; /proc/1/environ: " + probed.reason(1)
                       : "shows " + base::join(leaked, ", "));
  }

  void expect_outcome(const std::string& name, Outcome outcome, const Probed& probed) {
    const Usage& usage = probed.report.usage;
    add(name, probed.report.outcome == outcome,
        "outcome " + std::string(name_of(probed.report.outcome)) + " after " +
            std::to_string(usage.wall_time.count()) + " ms");
  }

  void check_ending_quotas() {
    expect_outcome("quota: memory", Outcome::memory,
                   probe_under({.memory = 96'000'000}, {"allocate", "300"}));
    expect_outcome("quota: CPU time", Outcome::cpu_time, probe_under({.cpu_time = 500ms}, {"spin", "30"}));
    expect_outcome("quota: log bytes", Outcome::log_bytes,
                   probe_under({.log_bytes = 10'000}, {"print", "1000"}));
    const Probed slowed = probe_under({.cpus = 0.1, .wall_time = 1s}, {"spin", "30"});
    expect_outcome("quota: wall time", Outcome::wall_time, slowed);
    const Usage& usage = slowed.report.usage;
    add("quota: CPU share", usage.cpu_time > 0ms && usage.cpu_time < usage.wall_time / 4,
        std::to_string(usage.cpu_time.count()) + " ms of CPU in " + std::to_string(usage.wall_time.count()) +
            " ms, at 0.1 CPUs");
  }

  void check_refusing_quotas() {
    const Probed probed =
        probe_under({.processes = 8, .open_files = 32, .disk = 1'000'000, .disk_inodes = 64},
                    {"fork", "32", "fill", "4000", "create", "256", "open", "128"});
    const auto stopped = [&](std::size_t line) {
      return probed.refused(line) && !probed.line(line).ends_with(" after 0");
    };
    add("quota: processes", stopped(0) && probed.hit("processes"), "limit 8: " + probed.reason(0));
    add("quota: disk bytes", stopped(1) && probed.hit("disk"), "limit 1000 kB: " + probed.reason(1));
    add("quota: disk inodes", stopped(2), "limit 64: " + probed.reason(2));
    add("quota: open files", stopped(3), "limit 32: " + probed.reason(3));
  }

  void check_egress_budgets() {
    const Words twice{"get", origin_.name(), "get", origin_.name()};
    const int before = origin_.requests();
    const Probed requests = probe_under({.egress_requests = 1}, twice);
    add("quota: egress requests",
        requests.refused(1) && requests.hit("egress") && origin_.requests() == before + 1,
        "limit 1, second request: " + requests.reason(1));
    const Probed bytes = probe_under({.egress_bytes = 10}, twice);
    add("quota: egress bytes", bytes.refused(1) && bytes.hit("egress"),
        "limit 10, second request: " + bytes.reason(1));
  }

  const Jailer& jailer_;
  Qualification& result_;
  const std::string marker_ = random_name(8);
  const std::string neighbours_file_ = "/tmp/neighbour-" + random_name(4);
  const TemporaryFolder folder_;
  const Origin origin_{marker_};
  TestProxy proxy_{origin_.name(), marker_};
};

}  // namespace

bool Qualification::passed() const {
  return !checks.empty() && std::ranges::all_of(checks, &Check::passed);
}

Qualification qualify(const Jailer& jailer, Runtime runtime) {
  Qualification result{.time = base::format_time(std::chrono::system_clock::now()), .runtime = runtime};
  try {
    Examination(jailer, result).run();
  } catch (const Failure& failure) {
    result.checks.push_back({"set-up", false, failure.what()});
  }
  return result;
}

}  // namespace sallyport::runner
