#pragma once

#include <chrono>
#include <cstdint>

namespace sallyport::proxy {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
constexpr TimePoint never = TimePoint::max();

/// `start` plus a limit in milliseconds, which may be unlimited.
constexpr TimePoint after(TimePoint start, std::uint64_t milliseconds) {
  return milliseconds > (1ULL << 40) ? never : start + std::chrono::milliseconds(milliseconds);
}

}  // namespace sallyport::proxy
