#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/units.hpp"

namespace sallyport::runner::jobs {

/// Wakes one waiting thread. A notification that comes before the wait is not lost.
class Wakeup {
 public:
  void notify() {
    const std::scoped_lock lock(mutex_);
    pending_ = true;
    changed_.notify_one();
  }

  void wait(const std::stop_token& stop, base::Duration at_most) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, at_most, [this] { return pending_; });
    pending_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool pending_ = false;
};

/// For a wait that only an event should end.
inline constexpr base::Duration for_ever = std::chrono::years(100);

/// How long to wait after a failure of a store before trying again.
inline constexpr base::Duration retry_time = std::chrono::seconds(1);

inline void sleep_unless_stopped(const std::stop_token& stop, base::Duration time) {
  Wakeup().wait(stop, time);
}

}  // namespace sallyport::runner::jobs
