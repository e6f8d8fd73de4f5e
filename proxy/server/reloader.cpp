#include "proxy/server/reloader.hpp"

#include "base/log.hpp"
#include "proxy/server/local_host.hpp"

namespace sallyport::proxy {
namespace {

namespace log = base::log;
using namespace std::chrono_literals;
using base::Error;
using base::Status;

constexpr base::Duration first_retry_delay = 1s;
constexpr base::Duration longest_retry_delay = 10s;

}  // namespace

Status Reloader::start() {
  auto snapshot = configuration_.load(nullptr);
  if (!snapshot) return snapshot.error();
  auto ca = configuration_.load_ca(*snapshot);
  if (!ca) return ca.error();
  auto addresses = own_addresses();
  if (!addresses) return addresses.error();
  snapshot->ca = *std::move(ca);
  snapshot->local.addresses = *std::move(addresses);
  snapshot_ = std::make_shared<const Snapshot>(*std::move(snapshot));
  return {};
}

void Reloader::set_listeners(std::vector<base::Endpoint> listeners) {
  auto next = std::make_shared<Snapshot>(*snapshot_);
  next->local.listeners = std::move(listeners);
  snapshot_ = std::move(next);
}

void Reloader::announce_policy() const {
  const policy::Policy& policy = *snapshot_->policy;
  for (const std::string& warning : policy.warnings()) log::warning(warning);
  if (!snapshot_->ca && inspects(policy)) {
    log::warning(
        "some rules need inspection, so their tunnels will be refused; run 'sallyport ca init DIR' and add "
        "--inspect-ca DIR");
  }
  log::info("the policy " + policy.digest() + " is in force");
  metrics_.set_policy(policy.digest(), snapshot_->role_metrics());
  metrics_.set_next_expiry(next_expiry(policy, today_));
}

/// Returns when every worker has it, and has judged its open connections by it.
void Reloader::publish(WorkerPool& workers, SnapshotPtr next) {
  // The old one is kept until the workers have let go of it, so that none of them has to free a large policy.
  workers.run_on_all([&](Worker& worker) { worker.install(next); });
  snapshot_ = std::move(next);
}

Status Reloader::load_and_publish(WorkerPool& workers) {
  constexpr std::string_view unchanged = "the reload failed, and the old policy stays in force: ";
  std::shared_ptr<Snapshot> next;
  Status status;
  try {
    auto snapshot = configuration_.load(snapshot_.get());
    if (!snapshot) return Error{std::string(unchanged) + snapshot.error().message};
    // A bad CA must not keep a role alive that the new policy revokes.
    auto ca = configuration_.load_ca(*snapshot);
    if (ca) {
      snapshot->ca = *std::move(ca);
    } else {
      status = Error{"the new policy is in force, but with the old inspection CA: " + ca.error().message};
    }
    next = std::make_shared<Snapshot>(*std::move(snapshot));
  } catch (const std::bad_alloc&) {
    return Error{std::string(unchanged) + "there is not enough memory to load it"};
  }
  const bool is_news =
      status || status.error().message != failure_ || next->policy->digest() != snapshot_->policy->digest();
  publish(workers, std::move(next));
  if (is_news) announce_policy();
  return status;
}

void Reloader::report(const Status& status) {
  failure_ = status ? "" : status.error().message;
  if (!status) log::error(failure_);
  metrics_.count_reload(static_cast<bool>(status));
}

void Reloader::reload(WorkerPool& workers) {
  report(load_and_publish(workers));
  retry_delay_ = first_retry_delay;
  next_retry_ = Clock::now() + retry_delay_;
}

/// The cause of a failure, such as a lack of descriptors, can pass with no change to any file.
void Reloader::retry(WorkerPool& workers) {
  const Status status = load_and_publish(workers);
  if (status || status.error().message != failure_) report(status);
  retry_delay_ = std::min(2 * retry_delay_, longest_retry_delay);
  next_retry_ = Clock::now() + retry_delay_;
}

void Reloader::refresh_addresses(WorkerPool& workers) {
  auto addresses = own_addresses();
  addresses_stale_ = !addresses;
  if (!addresses || *addresses == snapshot_->local.addresses) return;
  auto next = std::make_shared<Snapshot>(*snapshot_);
  next->local.addresses = *std::move(addresses);
  publish(workers, std::move(next));
}

void Reloader::keep_up(WorkerPool& workers) {
  if (addresses_stale_) refresh_addresses(workers);
  if (options_.watch && Clock::now() >= next_look_) {
    next_look_ = Clock::now() + 900ms;
    const Configuration::Files files = configuration_.look_at_files();
    if (files == Configuration::Files::changed) reload(workers);
    if (files == Configuration::Files::as_loaded && !failure_.empty() && Clock::now() >= next_retry_)
      retry(workers);
  }
  if (std::exchange(today_, base::today()) != today_) {
    publish(workers, snapshot_);  // A rule may have expired under an open tunnel.
    metrics_.set_next_expiry(next_expiry(*snapshot_->policy, today_));
  }
}

}  // namespace sallyport::proxy
