#pragma once

#include <chrono>
#include <coroutine>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "policy/reason.hpp"

/// The event loop, on edge-triggered epoll: a descriptor is registered once, and waiting costs no system
/// call.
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

class Waiter;
class Watch;

class Loop {
 public:
  /// Throws if the process has no descriptors to start with.
  Loop();

  /// Runs until `stop`.
  void run();
  void stop() { stopped_ = true; }
  /// From any thread.
  void post(std::function<void()> work);

 private:
  friend class Waiter;
  friend class Watch;

  int milliseconds_to_wait() const;
  void run_posted();
  void wake_waiters();

  base::Fd epoll_;
  base::Fd doorbell_;
  /// By descriptor. An event also carries its watch's serial number, since the watch may be gone by then.
  std::vector<Watch*> watches_;
  std::uint32_t last_serial_ = 0;
  std::multimap<TimePoint, Waiter*> timers_;
  std::list<Waiter*> runnable_;
  bool stopped_ = false;

  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
};

class Wakeable {
 public:
  /// Something may have become possible. Wake-ups can be spurious.
  virtual void wake() = 0;
  virtual ~Wakeable() = default;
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

  explicit Waiter(Loop& loop) : loop_(loop) {}
  ~Waiter() override;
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
  friend class Loop;

  Loop& loop_;
  std::optional<std::multimap<TimePoint, Waiter*>::iterator> timer_;
  std::optional<std::list<Waiter*>::iterator> runnable_;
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

  int fd() const { return fd_.get(); }
  /// Call it at once when the descriptor has turned out not to be ready. A wake-up comes when that changes.
  void expect(Event event) { expecting_[event] = true; }
  /// Expects input that may be there already, which puts off reading it until the next turn of the loop.
  void put_off_input();
  /// Whether that wake-up is still to come.
  bool expecting(Event event) const { return expecting_[event]; }
  /// Whether the input has a mark in it, such as its end, at which a read stops short of what is there.
  bool interrupted_input() const { return interrupted_input_; }
  void redirect(Wakeable& target) { target_ = &target; }

 private:
  friend class Loop;

  bool enrol(int operation);
  void report(std::uint32_t events);

  Loop& loop_;
  Wakeable* target_;
  base::Fd fd_;
  std::uint32_t serial_;
  bool expecting_[2] = {};
  bool interrupted_input_ = false;
};

}  // namespace sallyport::proxy
