#pragma once

#include <boost/asio/any_completion_handler.hpp>
#include <memory>

#include "proxy/io/awaitable.hpp"
#include "proxy/io/failure.hpp"
#include "proxy/io/scheduler.hpp"
#include "proxy/io/wakeable.hpp"

namespace sallyport::proxy {

/// Where a connection or an HTTP/2 stream waits.
///
/// Each is one chain of coroutines. It tries non-blocking operations on both of its sides, and when none
/// makes progress it waits here for any of them. So there is one place where it is suspended, and one way to
/// time it out or cancel it.
class Waiter final : public Wakeable, private Scheduler::Runnable {
 public:
  explicit Waiter(Scheduler& scheduler);
  ~Waiter() override;
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  // These return false if the deadline has passed or the waiter is interrupted.
  /// Ends one round of a loop: waits if nothing `moved`, and otherwise only if its tenant's time is up.
  Awaitable<bool> next_round(bool moved, TimePoint deadline);
  Awaitable<bool> wait(TimePoint deadline) { return next_round(false, deadline); }
  /// Goes to the back of its tenant's queue, even if it is interrupted.
  Awaitable<bool> yield();

  // The two halves of `next_round`, for code that is no coroutine.
  bool must_wait(bool moved) const { return !interrupted() && (!moved || scheduler_.slice_is_over()); }
  void end_round(bool moved, TimePoint deadline, asio::any_completion_handler<void()> next);

  /// Called from outside any coroutine, it may resume this one before it returns, which may destroy this.
  void wake() override { scheduler_.dispatch(*this); }
  void wake_soon() { scheduler_.post(*this); }

  /// Makes this and every later wait fail.
  void interrupt(policy::Reason reason);
  bool interrupted() const { return interruption_ != policy::Reason::none; }
  /// Why a wait failed.
  policy::Reason why() const { return interrupted() ? interruption_ : policy::Reason::timeout; }
  /// The same as a failure. `timeout_type` is RFC 9209's name for a time-out at this point.
  Failure failure(std::string detail = {}, std::string_view timeout_type = {}) const {
    return proxy::failure(why(), std::move(detail), interrupted() ? "" : timeout_type);
  }

  void charge_to(TenantId tenant) { scheduler_.assign(*this, tenant); }
  using Runnable::tenant;
  Scheduler& scheduler() const { return scheduler_; }
  asio::io_context& context() const { return scheduler_.context(); }

 private:
  struct State;

  void run() override;
  void prepare_wake(bool moved, TimePoint deadline);
  void set_timer(TimePoint deadline);

  Scheduler& scheduler_;
  /// Shared with the timer's handler, which may run after this is gone.
  std::shared_ptr<State> state_;
  policy::Reason interruption_ = policy::Reason::none;
};

}  // namespace sallyport::proxy
