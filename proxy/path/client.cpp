#include "proxy/path/client.hpp"

#include "proxy/path/passage.hpp"

namespace sallyport::proxy {

Client::Client(Worker& owner, Arrival arrival)
    : worker(owner),
      job(std::move(arrival.job)),
      seat_(std::move(arrival.seat)),
      job_seat_(std::move(arrival.job_seat)),
      waiter(worker.loop),
      peer(std::make_unique<Socket>(worker.loop, std::move(arrival.socket), waiter)),
      address(arrival.from),
      identity{.source = address.address.unmapped()},
      idle_time(worker.services.settings.head_time.count()),
      list_(&worker.silent_),
      position_(list_->insert(list_->end(), this)) {
  if (job) identity.assigned_role = job->terms.role;
  if (job && job->ended) waiter.interrupt(policy::Reason::revoked);
  if (worker.stopped()) waiter.interrupt(policy::Reason::shutdown);
}

Client::~Client() {
  list_->erase(position_);
}

bool Client::find_room() {
  const std::size_t limit = worker.services.settings.max_connections;
  // Jobs share roles, so a role's fair share would not keep one from starving the rest.
  return job_seat_.within((limit + 3) / 4) && (seat_.within(limit) || worker.evict_one());
}

bool Client::count_towards(RoleState& role) {
  if (std::exchange(role_, &role) == &role) return !over_share_;
  role_seat_ = Seat(role.connections);
  const Snapshot& snapshot = *worker.snapshot();
  const auto limit = static_cast<std::int64_t>(worker.services.settings.max_connections);
  const std::int64_t roles = std::ssize(snapshot.roles);
  if (&role == snapshot.strangers) {
    over_share_ = !role_seat_.within(1 + limit / 16);
  } else if (roles > 1 && worker.services.open_connections > limit * 3 / 4 &&
             !role_seat_.within(std::max<std::int64_t>(1, limit / 4 / roles))) {
    // The last quarter is split evenly, so that a role that floods leaves room for the others.
    std::int64_t taken = 0;
    for (const RoleState* other : snapshot.roles) taken += other->connections;
    over_share_ = taken > limit * 3 / 4 && !worker.evict_one(&role);
  } else {
    over_share_ = false;
  }
  return !over_share_;
}

bool Client::still_allowed() {
  const Snapshot& snapshot = *worker.snapshot();
  if (!certificates.empty() && !snapshot.listener->accepts(certificates)) return false;
  if (passage != nullptr) return passage->recheck();
  if (!enclosure) return true;
  const policy::Role* role = snapshot.policy->identify(identity);
  return role != nullptr &&
         snapshot.policy->match(*role, {enclosure->origin, "CONNECT", policy::Request::Kind::tunnel},
                                base::today());
}

void Client::mark_silent() {
  silent_since_ = Clock::now();
  worker.silent_.splice(worker.silent_.end(), *std::exchange(list_, &worker.silent_), position_);
}

void Client::mark_busy() {
  worker.busy_.splice(worker.busy_.end(), *std::exchange(list_, &worker.busy_), position_);
}

}  // namespace sallyport::proxy
