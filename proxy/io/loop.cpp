#include "proxy/io/loop.hpp"

#include <optional>
#include <tuple>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sallyport::proxy {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
// A concrete executor type keeps every completion free of type erasure.
using Executor = asio::io_context::executor_type;

constexpr unsigned rounds_per_turn = 16;

}  // namespace

// Only this thread touches its descriptors; the queue of posted work keeps its lock.
Loop::Loop() : context_(std::make_unique<asio::io_context>(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO)) {
  // Asio opens its epoll descriptor on first use. Do that now, while failing can still stop the start-up.
  const asio::steady_timer first_use(*context_);
}

Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = asio::make_work_guard(*context_);
  context_->run();
}

void Loop::stop() {
  context_->stop();
}

void Loop::post(std::function<void()> work) {
  asio::post(*context_, std::move(work));
}

// Handlers can outlive a Waiter or a Watch, so each shares a small state in which its owner may be gone.
struct Waiter::Timer {
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer;
  Waiter* owner;
  std::optional<TimePoint> set_for;
};

Waiter::Waiter(Loop& loop)
    : loop_(loop), timer_(std::make_shared<Timer>(Timer{decltype(Timer::timer)(*loop.context_), this})) {}

Waiter::~Waiter() {  // NOLINT(bugprone-exception-escape): cancelling cannot fail on Linux.
  timer_->owner = nullptr;
  timer_->timer.cancel();
}

Waiter::Awaitable Waiter::wait(TimePoint deadline) {
  if (interrupted()) return {this, deadline, true};
  rounds_ = 0;
  // Deadlines mostly move away, so the timer is left alone until it fires: an early wake-up is harmless.
  if (!timer_->set_for || deadline < *timer_->set_for) {
    timer_->set_for = deadline;
    timer_->timer.expires_at(deadline);
    timer_->timer.async_wait([timer = timer_](error_code error) {
      if (error || timer->owner == nullptr) return;
      timer->set_for.reset();
      timer->owner->wake();
    });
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
  asio::post(*loop_.context_, [timer = timer_] {
    if (timer->owner != nullptr) timer->owner->wake();
  });
}

void Waiter::interrupt(policy::Reason reason) {
  if (interrupted()) return;
  interruption_ = reason;
  wake_soon();
}

struct Watch::Descriptor {
  asio::posix::basic_stream_descriptor<Executor> descriptor;
  Watch* owner;
};

Watch::Watch(Loop& loop, base::Fd fd, Wakeable& target)
    : descriptor_(
          std::make_shared<Descriptor>(Descriptor{decltype(Descriptor::descriptor)(*loop.context_), this})),
      target_(&target),
      fd_(fd.get()) {
  error_code error;
  if (descriptor_->descriptor.assign(fd_, error)) {
    fd_ = -1;  // The kernel is out of room. Every operation now fails, as on a broken socket.
  } else {
    fd.release();
  }
}

Watch::~Watch() {
  descriptor_->owner = nullptr;
  error_code ignored;
  std::ignore = descriptor_->descriptor.close(ignored);
}

void Watch::expect(Event event) {
  if (std::exchange(expecting_[event], true)) return;
  using Base = asio::posix::descriptor_base;
  descriptor_->descriptor.async_wait(event == readable ? Base::wait_read : Base::wait_write,
                                     [descriptor = descriptor_, event](error_code) {
                                       if (descriptor->owner == nullptr) return;
                                       descriptor->owner->expecting_[event] = false;
                                       descriptor->owner->target_->wake();
                                     });
}

}  // namespace sallyport::proxy
