#include "proxy/server/server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>

#include "base/notify.hpp"
#include "proxy/server/admin.hpp"
#include "proxy/server/configuration.hpp"
#include "proxy/server/control.hpp"
#include "proxy/server/local_host.hpp"
#include "proxy/telemetry/log.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;
using base::Status;

std::size_t default_workers() {
  cpu_set_t cpus;
  return ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? std::clamp(CPU_COUNT(&cpus), 1, 8) : 1;
}

/// Raises the limit on descriptors as far as it goes. A connection needs two, and pools and pipes need some.
std::size_t affordable_connections() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return (std::clamp<std::size_t>(limit.rlim_cur, 256, 10'000'000) - 128) * 2 / 5;
}

/// Before any thread starts, so that all inherit the mask.
base::Result<base::Fd> capture_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  base::Fd fd(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd) return base::system_error("cannot watch for signals");
  return fd;
}

class Server {
 public:
  explicit Server(const ServeOptions& options)
      : options_(options), configuration_(options, services_.metrics) {}

  Status start() {
    for (const auto step : {&Server::prepare_process, &Server::load_first_snapshot, &Server::open_services,
                            &Server::open_listeners}) {
      if (Status status = (this->*step)(); !status) return status;
    }
    start_threads();
    announce_policy();
    log::info("ready");
    base::notify_service_manager("READY=1");
    return {};
  }

  void run() {
    while (stop_signals_ == 0) wait_for_events(1s);
    if (!is_private()) drain();
    admin_.reset();
    crew_->run_on_first([&] {
      acceptors_.clear();
      control_.reset();
    });
    if (!options_.control_socket.empty()) ::unlink(options_.control_socket.c_str());
    crew_.reset();
  }

 private:
  bool is_private() const { return options_.private_fd >= 0; }

  Status prepare_process() {
    if (is_private()) log::be_quiet();
    if (is_private() && ::fcntl(options_.private_fd, F_SETFD, FD_CLOEXEC) != 0)
      return base::system_error("--private-fd");
    auto signals = capture_signals();
    if (!signals) return signals.error();
    auto changes = watch_own_addresses();
    if (!changes) return changes.error();
    signals_ = *std::move(signals);
    address_changes_ = *std::move(changes);
    return {};
  }

  Status load_first_snapshot() {
    auto snapshot = configuration_.load();
    if (!snapshot) return snapshot.error();
    auto addresses = own_addresses();
    if (!addresses) return addresses.error();
    snapshot_ = *std::move(snapshot);
    snapshot_.local.addresses = *std::move(addresses);
    return {};
  }

  Status open_services() {
    const std::size_t affordable = affordable_connections();
    services_.settings = {.head_time = options_.head_time,
                          .max_connections = options_.max_connections != 0
                                                 ? options_.max_connections
                                                 : std::min<std::size_t>(affordable, 20'000),
                          .audit_required = options_.audit_required,
                          .audit_targets = options_.audit_targets};
    if (options_.max_connections > affordable) {
      log::warning("the limit on open files suffices for about " + std::to_string(affordable) +
                   " connections; raise it, or lower --max-connections");
    }
    if (!options_.audit_log.empty()) {
      auto audit = AuditLog::open(options_.audit_log);
      if (!audit) return audit.error();
      services_.audit = *std::move(audit);
    }
    if (!options_.inspect_ca.empty() || (is_private() && inspects(*snapshot_.policy))) {
      auto ca =
          options_.inspect_ca.empty() ? InspectionCa::generate() : InspectionCa::load(options_.inspect_ca);
      if (!ca) return ca.error();
      services_.ca = *std::move(ca);
    }
    return open_network(services_, options_.network);
  }

  Status open_listener(std::string_view kind, const base::Endpoint& endpoint) {
    auto listener = listen_on(endpoint);
    if (!listener) return listener.error();
    log::info(std::string(kind) + " listening on " + listener->endpoint.to_string());
    snapshot_.local.listeners.push_back(listener->endpoint);
    (kind == "admin" ? addresses_.admin : addresses_.listen).push_back(listener->endpoint);
    listeners_.emplace_back(kind, std::move(listener->socket));
    return {};
  }

  Status open_listeners() {
    Status status;
    for (const base::Endpoint& endpoint : options_.listen)
      status = status ? open_listener("proxy", endpoint) : status;
    for (const base::Endpoint& endpoint : options_.listen_tls)
      status = status ? open_listener("tls", endpoint) : status;
    if (status && options_.admin) status = open_listener("admin", *options_.admin);
    if (!status || options_.control_socket.empty()) return status;
    auto socket = open_control_socket(options_.control_socket);
    if (!socket) return socket.error();
    listeners_.emplace_back("control", *std::move(socket));
    return {};
  }

  void start_threads() {
    crew_ = std::make_unique<Crew>(services_, std::make_shared<const Snapshot>(snapshot_),
                                   options_.workers != 0 ? options_.workers : default_workers());
    crew_->run_on_first([&] {
      control_ = std::make_unique<Control>(*crew_, addresses_);
      if (is_private()) control_->serve(base::Fd(options_.private_fd), [] { ::kill(::getpid(), SIGTERM); });
      for (auto& [kind, socket] : listeners_) {
        if (kind == "admin") {
          admin_ = std::make_unique<Admin>(services_, std::move(socket));
        } else if (kind == "control") {
          control_->listen(std::move(socket));
        } else {
          acceptors_.push_back(crew_->accept_on(std::move(socket), kind == "tls", nullptr));
        }
      }
    });
  }

  void announce_policy() {
    const policy::Policy& policy = *snapshot_.policy;
    for (const std::string& warning : policy.warnings()) log::warning(warning);
    if (!services_.ca && inspects(policy)) {
      log::warning(
          "some rules need inspection, so their tunnels will be refused; run 'sallyport ca init DIR' and add "
          "--inspect-ca DIR");
    }
    log::info("the policy " + policy.digest() + " is in force");
    services_.metrics.set_policy(policy.digest());
    services_.metrics.set_next_expiry(next_expiry(policy, today_));
  }

  /// Returns when every worker has it, and has judged its open connections by it.
  void publish() {
    const auto snapshot = std::make_shared<const Snapshot>(snapshot_);
    crew_->run_on_all([&](Worker& worker) { worker.install(snapshot); });
  }

  void reload() {
    auto snapshot = configuration_.load();
    const bool loaded = static_cast<bool>(snapshot);
    if (loaded) {
      snapshot->local = snapshot_.local;
      // Kept until the workers have let go of it, so that none of them has to free a large policy.
      const Snapshot old = std::exchange(snapshot_, *std::move(snapshot));
      publish();
      announce_policy();
    } else {
      log::error("the reload failed, and the old policy stays in force: " + snapshot.error().message);
    }
    services_.metrics.count_reload(loaded);
  }

  void refresh_addresses() {
    auto addresses = own_addresses();
    addresses_stale_ = !addresses;
    if (!addresses || *addresses == snapshot_.local.addresses) return;
    snapshot_.local.addresses = *std::move(addresses);
    publish();
  }

  void handle_signals() {
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGHUP) {
        ++stop_signals_;
        continue;
      }
      if (services_.audit) services_.audit->reopen();
      reload();
    }
  }

  void wait_for_events(base::Duration most) {
    pollfd sources[] = {{signals_.get(), POLLIN, 0}, {address_changes_.get(), POLLIN, 0}};
    ::poll(sources, std::size(sources), static_cast<int>(most.count()));
    for (char byte = 0; ::recv(address_changes_.get(), &byte, 1, 0) >= 0 || errno == ENOBUFS;)
      addresses_stale_ = true;
    if (addresses_stale_) refresh_addresses();
    handle_signals();
    if (options_.watch && Clock::now() >= next_look_) {
      next_look_ = Clock::now() + 900ms;
      if (configuration_.changed()) reload();
    }
    if (std::exchange(today_, base::today()) != today_) {
      publish();  // A rule may have expired under an open tunnel.
      services_.metrics.set_next_expiry(next_expiry(*snapshot_.policy, today_));
    }
  }

  /// A second signal cuts it short.
  void drain() {
    log::info("draining");
    base::notify_service_manager("STOPPING=1");
    if (admin_) admin_->set_draining();
    // Load balancers need a moment to see /readyz fail.
    for (const TimePoint end = Clock::now() + options_.drain_delay; stop_signals_ < 2 && Clock::now() < end;)
      wait_for_events(10ms);
    crew_->run_on_first([&] {
      for (const auto& acceptor : acceptors_) acceptor->sweep();
      acceptors_.clear();
    });
    crew_->run_on_all([](Worker& worker) { worker.drain(); });
    const TimePoint end = Clock::now() + options_.drain_time;
    while (stop_signals_ < 2 && services_.open_connections > 0 && Clock::now() < end) wait_for_events(10ms);
    if (const std::int64_t open = services_.open_connections; open > 0)
      log::warning("cutting the connections that are still open: " + std::to_string(open));
  }

  const ServeOptions& options_;
  Services services_;
  Configuration configuration_;
  Snapshot snapshot_;
  base::Date today_ = base::today();
  TimePoint next_look_;
  base::Fd signals_;
  base::Fd address_changes_;
  bool addresses_stale_ = false;
  int stop_signals_ = 0;

  control::Addresses addresses_;
  std::vector<std::pair<std::string_view, base::Fd>> listeners_;
  std::unique_ptr<Crew> crew_;
  std::unique_ptr<Admin> admin_;
  // These two belong to the first worker's thread.
  std::vector<std::unique_ptr<Acceptor>> acceptors_;
  std::unique_ptr<Control> control_;
};

}  // namespace

Status serve(const ServeOptions& options) {
  Server server(options);
  Status status = server.start();
  if (status) server.run();
  return status;
}

}  // namespace sallyport::proxy
