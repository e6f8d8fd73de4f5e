#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/units.hpp"

namespace sallyport::runner::jobs {

/// A time on the wall clock, which can step either way.
using Time = std::chrono::sys_time<base::Duration>;

/// A reading of the wall clock and of a monotonic one, which all processes of one boot share.
struct Instant {
  Time wall{};
  /// The kernel's id of this boot.
  std::string boot;
  base::Duration uptime{};

  bool operator==(const Instant&) const = default;
};

using Clock = std::function<Instant()>;

Instant read_system_clocks();

/// Never negative. Within one boot, no step of the wall clock changes it.
base::Duration elapsed(const Instant& from, const Instant& to);

/// Keeps a step of the wall clock from deleting anything. Until a step has lasted a day, retention allows for
/// the time with it and the time without it.
struct RetentionClock {
  /// The last reading whose wall clock is believed.
  Instant anchor;
  /// The uptime at which the wall clock was first seen to disagree with the anchor.
  std::optional<base::Duration> step_seen;

  /// The earliest and the latest that the time can be, once this clock has observed `now`.
  Time earliest(const Instant& now) const;
  Time latest(const Instant& now) const;

  void observe(const Instant& now);

  bool operator==(const RetentionClock&) const = default;
};

}  // namespace sallyport::runner::jobs
