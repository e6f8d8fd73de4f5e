#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "proxy/io/clock.hpp"

/// The counters that limits need. Workers share them without a lock.
namespace sallyport::proxy {

/// Shared, so that a permit may outlive the role or rule that it was taken under.
using Counter = std::shared_ptr<std::atomic<std::int64_t>>;

inline Counter make_counter() {
  return std::make_shared<std::atomic<std::int64_t>>(0);
}

/// One unit of a counter, held for as long as this lives.
class Permit {
 public:
  Permit() = default;
  explicit Permit(Counter counter) : counter_(std::move(counter)), number_(++*counter_) {}
  Permit(Permit&&) noexcept = default;
  Permit& operator=(Permit other) noexcept {
    std::swap(counter_, other.counter_);
    number_ = other.number_;
    return *this;
  }
  ~Permit() {
    if (counter_) --*counter_;
  }

  explicit operator bool() const { return counter_ != nullptr; }
  /// What the counter stood at once this was taken.
  std::int64_t number() const { return number_; }
  bool within(std::uint64_t limit) const { return static_cast<std::uint64_t>(number_) <= limit; }

 private:
  Counter counter_;
  std::int64_t number_ = 0;
};

/// One request's part of a rate. The counter holds the time by which all tokens so far are paid off, and a
/// burst of one second's worth is allowed.
class RateToken {
 public:
  /// False if the rate is used up.
  bool take(const Counter& paid_until, std::uint64_t per_second, TimePoint time) {
    constexpr std::int64_t second = 1'000'000'000;
    if (per_second == 0) return false;
    const std::int64_t now = std::chrono::nanoseconds(time.time_since_epoch()).count();
    const auto cost = static_cast<std::int64_t>(second / per_second);
    for (std::int64_t seen = *paid_until;;) {
      const std::int64_t next = std::max(seen, now) + cost;
      if (next > now + second) return false;
      if (paid_until->compare_exchange_weak(seen, next)) break;
    }
    counter_ = paid_until;
    cost_ = cost;
    return true;
  }

  void give_back() {
    if (counter_) *std::exchange(counter_, nullptr) -= cost_;
  }

 private:
  Counter counter_;
  std::int64_t cost_ = 0;
};

}  // namespace sallyport::proxy
