#include "sandbox-runner/scheduler/submission_queue.hpp"

#include <algorithm>

namespace sallyport::runner::jobs {
namespace {

std::size_t share_of(const Service& service, const Principal& caller) {
  const std::size_t principals = std::ranges::count_if(
      service.principals, [&](const auto& each) { return each.second.tenant == caller.tenant; });
  return std::max<std::size_t>(SubmissionQueue::reserved_places / principals, 1);
}

}  // namespace

OrRefusal<std::unique_ptr<SubmissionQueue::Ticket>> SubmissionQueue::join(const Service& service,
                                                                          const Principal& caller) {
  const std::scoped_lock lock(mutex_);
  std::list<std::string>& line = lines_[caller.tenant];
  const std::size_t held = std::ranges::count(line, caller.name);
  if (line.size() >= tenant_limit && held >= share_of(service, caller))
    return Refusal(RefusalCode::rate_limited, "your tenant has too many submissions under way");
  return std::unique_ptr<Ticket>(new Ticket(*this, line, caller.name));
}

SubmissionQueue::Ticket::~Ticket() {
  const std::scoped_lock lock(queue_.mutex_);
  line_.erase(position_);
  queue_.ticket_returned_.notify_all();
}

bool SubmissionQueue::Ticket::wait_for_turn(const std::stop_token& stop) {
  std::unique_lock lock(queue_.mutex_);
  return queue_.ticket_returned_.wait(lock, stop, [this] { return position_ == line_.begin(); });
}

}  // namespace sallyport::runner::jobs
