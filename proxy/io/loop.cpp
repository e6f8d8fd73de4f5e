#include "proxy/io/loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

namespace sallyport::proxy {
namespace {

constexpr unsigned rounds_per_turn = 16;
constexpr std::uint64_t doorbell_tag = UINT64_MAX;

}  // namespace

Loop::Loop() : epoll_(::epoll_create1(EPOLL_CLOEXEC)), doorbell_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  // Each write is an edge, so the counter never has to be read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = doorbell_tag}};
  if (!epoll_ || !doorbell_ || ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, doorbell_.get(), &event) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make an event loop");
  }
}

void Loop::run() {
  std::array<epoll_event, 256> events{};
  while (!stopped_) {
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), milliseconds_to_wait());
    for (int index = 0; index < count; ++index) {
      const std::uint64_t tag = events[index].data.u64;
      if (tag == doorbell_tag) {
        run_posted();
      } else if (Watch* const watch = watches_[tag & UINT32_MAX];
                 watch != nullptr && watch->serial_ == tag >> 32) {
        watch->report(events[index].events);
      }
    }
    wake_waiters();
  }
}

int Loop::milliseconds_to_wait() const {
  if (!runnable_.empty()) return 0;
  if (timers_.empty()) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first - Clock::now());
  return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 60'000));
}

void Loop::post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(work));
  if (posted_.size() == 1) ::eventfd_write(doorbell_.get(), 1);
}

void Loop::run_posted() {
  std::unique_lock lock(mutex_);
  const auto batch = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& work : batch) work();
}

void Loop::wake_waiters() {
  for (const TimePoint now = Clock::now(); !timers_.empty() && timers_.begin()->first <= now;) {
    Waiter* const waiter = timers_.extract(timers_.begin()).mapped();
    waiter->timer_.reset();
    waiter->wake_soon();
  }
  // Those that queue themselves again wait for the next turn.
  for (std::size_t count = runnable_.size(); count > 0 && !runnable_.empty(); --count) {
    Waiter* const waiter = runnable_.front();
    runnable_.pop_front();
    waiter->runnable_.reset();
    waiter->wake();
  }
}

Waiter::~Waiter() {
  if (timer_) loop_.timers_.erase(*timer_);
  if (runnable_) loop_.runnable_.erase(*runnable_);
}

Waiter::Awaitable Waiter::wait(TimePoint deadline) {
  if (interrupted()) return {this, deadline, true};
  rounds_ = 0;
  // Deadlines mostly move away, so the timer is left alone until it fires: an early wake-up is harmless.
  if (deadline < (timer_ ? (*timer_)->first : never)) {
    if (timer_) loop_.timers_.erase(*timer_);
    timer_ = loop_.timers_.emplace(deadline, this);
  }
  return {this, deadline, false};
}

Waiter::Awaitable Waiter::next_round(bool moved, TimePoint deadline) {
  if (!moved) return wait(deadline);
  if (++rounds_ < rounds_per_turn) return {this, deadline, true};
  rounds_ = 0;
  wake_soon();
  return {this, deadline, false};
}

void Waiter::wake() {
  if (parked_) std::exchange(parked_, {}).resume();
}

void Waiter::wake_soon() {
  if (!runnable_) runnable_ = loop_.runnable_.insert(loop_.runnable_.end(), this);
}

void Waiter::interrupt(policy::Reason reason) {
  if (interrupted()) return;
  interruption_ = reason;
  wake_soon();
}

Watch::Watch(Loop& loop, base::Fd fd, Wakeable& target)
    : loop_(loop), target_(&target), fd_(std::move(fd)), serial_(++loop.last_serial_) {
  const auto index = static_cast<std::size_t>(fd_.get());
  if (!enrol(EPOLL_CTL_ADD)) {
    fd_.reset();  // The kernel is out of room. Every operation now fails, as on a broken socket.
    return;
  }
  if (loop.watches_.size() <= index) loop.watches_.resize(index + 1);
  loop.watches_[index] = this;
}

Watch::~Watch() {
  if (fd_) loop_.watches_[fd_.get()] = nullptr;
}

bool Watch::enrol(int operation) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET,
                    .data = {.u64 = std::uint64_t{serial_} << 32 | static_cast<std::uint32_t>(fd_.get())}};
  return ::epoll_ctl(loop_.epoll_.get(), operation, fd_.get(), &event) == 0;
}

void Watch::put_off_input() {
  expecting_[readable] = enrol(EPOLL_CTL_MOD);
}

void Watch::report(std::uint32_t events) {
  constexpr std::uint32_t marks = EPOLLRDHUP | EPOLLPRI | EPOLLHUP | EPOLLERR;
  interrupted_input_ |= (events & marks) != 0;
  const bool may_read = (events & (EPOLLIN | marks)) != 0 && std::exchange(expecting_[readable], false);
  const bool may_write =
      (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0 && std::exchange(expecting_[writable], false);
  if (may_read || may_write) target_->wake();
}

}  // namespace sallyport::proxy
