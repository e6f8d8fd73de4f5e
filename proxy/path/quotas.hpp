#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "proxy/io/loop.hpp"

/// The counters that limits need. Workers share them without a lock.
namespace sallyport::proxy {

using Counter = std::atomic<std::int64_t>;

/// One unit of a counter, held for as long as this lives.
class Seat {
 public:
  Seat() = default;
  explicit Seat(Counter& counter) : counter_(&counter), number_(++counter) {}
  Seat(Seat&& other) noexcept : counter_(std::exchange(other.counter_, nullptr)), number_(other.number_) {}
  Seat& operator=(Seat other) noexcept {
    std::swap(counter_, other.counter_);
    number_ = other.number_;
    return *this;
  }
  ~Seat() {
    if (counter_ != nullptr) --*counter_;
  }

  /// Whether taking it kept the counter within `limit`.
  bool within(std::uint64_t limit) const { return static_cast<std::uint64_t>(number_) <= limit; }

 private:
  Counter* counter_ = nullptr;
  std::int64_t number_ = 0;
};

/// One request's share of a rate. The counter holds the time by which all shares so far are paid off, and a
/// burst of one second's worth is allowed.
class RateShare {
 public:
  RateShare() = default;

  /// False if the rate is used up.
  bool take(Counter& paid_until, std::uint64_t per_second, TimePoint time) {
    constexpr std::int64_t second = 1'000'000'000;
    if (per_second == 0) return false;
    const std::int64_t now = std::chrono::nanoseconds(time.time_since_epoch()).count();
    const auto cost = static_cast<std::int64_t>(second / per_second);
    for (std::int64_t seen = paid_until;;) {
      const std::int64_t next = std::max(seen, now) + cost;
      if (next > now + second) return false;
      if (paid_until.compare_exchange_weak(seen, next)) break;
    }
    counter_ = &paid_until;
    cost_ = cost;
    return true;
  }

  void give_back() {
    if (counter_ != nullptr) *std::exchange(counter_, nullptr) -= cost_;
  }

 private:
  Counter* counter_ = nullptr;
  std::int64_t cost_ = 0;
};

}  // namespace sallyport::proxy
