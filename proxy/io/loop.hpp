#pragma once

#include <chrono>
#include <coroutine>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/fd.hpp"
#include "policy/reason.hpp"

namespace boost::asio {
class io_context;
}

/// The event loop. This is the only part of the proxy that sees Asio.
///
/// A connection is one chain of coroutines. It tries non-blocking operations, and when none makes progress it
/// parks on its Waiter until one of its descriptors is ready. So there is one place where it can be
/// suspended, and one way to time it out or cancel it.
namespace sallyport::proxy {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
constexpr TimePoint never = TimePoint::max();

/// `start` plus a limit in milliseconds, which may be unlimited.
constexpr TimePoint after(TimePoint start, std::uint64_t milliseconds) {
  return milliseconds > (1ULL << 40) ? never : start + std::chrono::milliseconds(milliseconds);
}

class Loop {
 public:
  Loop();
  ~Loop();

  /// Runs until `stop`.
  void run();
  void stop();
  /// From any thread.
  void post(std::function<void()> work);

 private:
  friend class Waiter;
  friend class Watch;

  std::unique_ptr<boost::asio::io_context> context_;
};

class Wakeable {
 public:
  /// Something may have become possible. Wake-ups can be spurious.
  virtual void wake() = 0;

 protected:
  ~Wakeable() = default;
};

class Waiter final : public Wakeable {
 public:
  /// Resumes with false if the deadline has passed or the waiter is interrupted.
  struct Awaitable {
    bool await_ready() const { return ready; }
    void await_suspend(std::coroutine_handle<> handle) const { waiter->parked_ = handle; }
    bool await_resume() const { return !waiter->interrupted() && Clock::now() < deadline; }

    Waiter* waiter;
    TimePoint deadline;
    bool ready;
  };

  explicit Waiter(Loop& loop);
  ~Waiter();
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  /// Parks until the next wake-up.
  Awaitable wait(TimePoint deadline);
  /// Ends one round of a loop: parks if nothing `moved`, and otherwise only lets others run now and then.
  Awaitable next_round(bool moved, TimePoint deadline);

  /// Resumes the parked coroutine before it returns, which may destroy this.
  void wake() override;
  /// Wakes it from the event loop instead.
  void wake_soon();

  /// Makes this and every later wait fail.
  void interrupt(policy::Reason reason);
  bool interrupted() const { return interruption_ != policy::Reason::none; }
  /// Why a wait failed.
  policy::Reason why() const { return interrupted() ? interruption_ : policy::Reason::timeout; }

  Loop& loop() const { return loop_; }

 private:
  struct Timer;

  Loop& loop_;
  std::shared_ptr<Timer> timer_;
  std::coroutine_handle<> parked_;
  policy::Reason interruption_ = policy::Reason::none;
  unsigned rounds_ = 0;
};

/// Owns a non-blocking descriptor, and wakes someone when it is ready.
class Watch {
 public:
  enum Event { readable, writable };

  Watch(Loop& loop, base::Fd fd, Wakeable& target);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  int fd() const { return fd_; }
  /// Asks for one wake-up, which comes at once if the descriptor is ready already.
  void expect(Event event);
  /// Whether that wake-up is still to come.
  bool expecting(Event event) const { return expecting_[event]; }
  void redirect(Wakeable& target) { target_ = &target; }

 private:
  struct Descriptor;

  std::shared_ptr<Descriptor> descriptor_;
  Wakeable* target_;
  int fd_;
  bool expecting_[2] = {};
};

}  // namespace sallyport::proxy
