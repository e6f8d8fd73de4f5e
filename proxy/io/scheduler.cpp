#include "proxy/io/scheduler.hpp"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

namespace sallyport::proxy {
namespace {

/// A run also looks long when the kernel has given the core to another process.
constexpr int most_turns_missed = 16;

}  // namespace

void Scheduler::dispatch(Runnable& runnable) {
  Queue& queue = queues_[runnable.tenant_];
  if (running_ != nullptr || runnable.is_linked() || queue.posted || queue.spent >= slice) {
    post(runnable);
  } else {
    run(runnable, queue);
  }
}

void Scheduler::post(Runnable& runnable) {
  if (runnable.is_linked()) return;
  Queue& queue = queues_[runnable.tenant_];
  queue.waiting.push_back(runnable);
  post(queue);
}

void Scheduler::assign(Runnable& runnable, TenantId tenant) {
  runnable.tenant_ = tenant;
  if (running_ == &runnable) charged_ = &queues_[tenant];
}

bool Scheduler::slice_is_over() const {
  return running_ == nullptr || charged_->spent + (clock_() - started_) >= slice;
}

void Scheduler::forget_idle_tenants() {
  std::erase_if(queues_,
                [&](const auto& entry) { return !entry.second.posted && &entry.second != charged_; });
}

void Scheduler::run(Runnable& runnable, Queue& queue) {
  running_ = &runnable;
  charged_ = &queue;
  started_ = clock_();
  runnable.run();
  charged_->spent += clock_() - started_;
  running_ = nullptr;
  charged_ = nullptr;
}

void Scheduler::post(Queue& queue) {
  if (!std::exchange(queue.posted, true)) boost::asio::post(context_, [this, &queue] { serve(queue); });
}

void Scheduler::serve(Queue& queue) {
  // A run cannot be cut short, so a tenant whose runs are long sits out turns to make up for them.
  queue.spent = std::clamp<Clock::duration>(queue.spent - slice, {}, most_turns_missed * slice);
  // By the clock, since a run that has changed its tenant is charged elsewhere.
  const TimePoint end = clock_() + slice;
  while (!queue.waiting.empty() && queue.spent < slice && started_ < end) {
    Runnable& next = queue.waiting.front();
    queue.waiting.pop_front();
    run(next, queue);
  }
  queue.posted = false;
  if (!queue.waiting.empty()) post(queue);
}

}  // namespace sallyport::proxy
