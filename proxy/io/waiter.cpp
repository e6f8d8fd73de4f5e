#include "proxy/io/waiter.hpp"

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/deferred.hpp>

namespace sallyport::proxy {

struct Waiter::State {
  State(asio::io_context& context, Waiter* waiter) : timer(context, never), owner(waiter) {}

  /// The operation that completes when the waiter is run.
  auto suspension() {
    const auto initiate = [this](auto handler) { suspended.emplace(std::move(handler)); };
    return asio::async_initiate<const asio::deferred_t&, void()>(initiate, asio::deferred);
  }

  /// It expires `never` while it is not set.
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer;
  /// In an optional, since assigning to one recurses without end in Boost 1.81.
  std::optional<asio::any_completion_handler<void()>> suspended;
  Waiter* owner;
};

Waiter::Waiter(Scheduler& scheduler)
    : scheduler_(scheduler), state_(std::make_shared<State>(scheduler.context(), this)) {}

Waiter::~Waiter() {  // NOLINT(bugprone-exception-escape): cancelling a timer cannot fail.
  state_->owner = nullptr;
  state_->timer.cancel();
}

Awaitable<bool> Waiter::next_round(bool moved, TimePoint deadline) {
  if (must_wait(moved)) {
    prepare_wake(moved, deadline);
    auto suspension = state_->suspension();
    co_await std::move(suspension);  // NOLINT(performance-move-const-arg): Asio takes an rvalue.
  }
  co_return !interrupted() && Clock::now() < deadline;
}

Awaitable<bool> Waiter::yield() {
  wake_soon();
  auto suspension = state_->suspension();
  co_await std::move(suspension);  // NOLINT(performance-move-const-arg): Asio takes an rvalue.
  co_return !interrupted();
}

void Waiter::end_round(bool moved, TimePoint deadline, asio::any_completion_handler<void()> next) {
  prepare_wake(moved, deadline);
  state_->suspended.emplace(std::move(next));
}

void Waiter::prepare_wake(bool moved, TimePoint deadline) {
  if (moved) {
    wake_soon();
  } else {
    set_timer(deadline);
  }
}

void Waiter::interrupt(policy::Reason reason) {
  if (interrupted()) return;
  interruption_ = reason;
  wake_soon();
}

void Waiter::run() {
  if (!state_->suspended) return;
  auto resume = *std::move(state_->suspended);
  state_->suspended.reset();
  resume();
}

void Waiter::set_timer(TimePoint deadline) {
  // Deadlines mostly move away, so the timer is left alone until it fires: an early wake-up is harmless.
  if (deadline >= state_->timer.expiry()) return;
  state_->timer.expires_at(deadline);
  state_->timer.async_wait([state = state_](boost::system::error_code cancelled) {
    if (cancelled || state->owner == nullptr) return;
    state->timer.expires_at(never);
    state->owner->wake();
  });
}

}  // namespace sallyport::proxy
