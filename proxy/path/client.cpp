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
