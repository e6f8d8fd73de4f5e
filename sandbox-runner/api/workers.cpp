#include "sandbox-runner/api/workers.hpp"

namespace sallyport::runner {

Workers::Workers(Lifecycle& lifecycle, Metrics& metrics, Log log)
    : lifecycle_(lifecycle), metrics_(metrics), log_(std::move(log)) {
  recover();
  housekeeper_ = std::jthread([this](const std::stop_token& stop) { keep_house(stop); });
}

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    interrupt_.request();
  }
  changed_.notify_all();
}

std::size_t Workers::qualify_all() {
  std::size_t passed = 0;
  const auto service = lifecycle_.service();
  for (const auto& [name, profile] : service->profiles) {
    try {
      lifecycle_.require_qualified(*service, profile);
      ++passed;
    } catch (const Refused& refusal) {
      log_(refusal.what() + (refusal.detail.empty() ? "" : ": " + refusal.detail));
    }
  }
  return passed;
}

void Workers::enqueue(const std::string& id, std::uint64_t max_running) {
  const std::scoped_lock lock(mutex_);
  queue_.push_back(id);
  if (threads_.size() < std::min<std::size_t>(max_running, busy_ + queue_.size()))
    threads_.emplace_back([this] { work(); });
  changed_.notify_one();
}

bool Workers::is_idle() {
  const std::scoped_lock lock(mutex_);
  return queue_.empty() && busy_ == 0;
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !queue_.empty() || interrupt_.requested(); });
    if (queue_.empty()) return;
    const std::string id = std::move(queue_.front());
    queue_.pop_front();
    ++busy_;
    lock.unlock();
    lifecycle_.execute(id, interrupt_);
    count(id);
    lock.lock();
    --busy_;
  }
}

// A job that is not disposed of yet comes back through recovery, and is counted then.
void Workers::count(const std::string& id) {
  const auto found = catch_failure([&] { return lifecycle_.store().find(id); });
  if (!found || !*found || !(*found)->is_disposed()) return;
  const Job& job = **found;
  metrics_.finished(job);
  log_("job " + id + " of " + job.principal + ": " + job.state +
       (job.reason.empty() ? "" : ", " + job.reason));
}

void Workers::recover() {
  for (const std::string& id : lifecycle_.recover()) count(id);
}

void Workers::keep_house(const std::stop_token& stop) {
  for (std::uint64_t tick = 1; !stop.stop_requested(); ++tick) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    try {
      if (tick % 20 == 0) recover();
      if (tick % 1200 == 0) qualify_all();
    } catch (const std::exception& error) {
      log_(error.what());
    }
  }
}

}  // namespace sallyport::runner
