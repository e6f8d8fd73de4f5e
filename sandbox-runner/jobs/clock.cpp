#include "sandbox-runner/jobs/clock.hpp"

#include <ctime>

#include "base/file.hpp"

namespace sallyport::runner::jobs {
namespace {

namespace chrono = std::chrono;

/// The two clocks are not read at the same moment, and a leap second is no reason for doubt.
constexpr auto smallest_step = chrono::seconds(2);
constexpr auto time_to_believe_a_step = chrono::hours(24);

std::string read_boot_id() {
  const auto text = base::read_file("/proc/sys/kernel/random/boot_id", 100);
  if (!text) throw std::runtime_error(text.error().message);
  return text->substr(0, text->find('\n'));
}

Time time_without_step(const RetentionClock& clock, const Instant& now) {
  return clock.anchor.wall + elapsed(clock.anchor, now);
}

}  // namespace

Instant read_system_clocks() {
  static const std::string boot = read_boot_id();
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return {
      chrono::floor<base::Duration>(chrono::system_clock::now()), boot,
      chrono::floor<base::Duration>(chrono::seconds(uptime.tv_sec) + chrono::nanoseconds(uptime.tv_nsec))};
}

base::Duration elapsed(const Instant& from, const Instant& to) {
  return std::max(from.boot == to.boot ? to.uptime - from.uptime : to.wall - from.wall, base::Duration(0));
}

Time RetentionClock::earliest(const Instant& now) const {
  return step_seen ? std::min(now.wall, time_without_step(*this, now)) : now.wall;
}

Time RetentionClock::latest(const Instant& now) const {
  return step_seen ? std::max(now.wall, time_without_step(*this, now)) : now.wall;
}

void RetentionClock::observe(const Instant& now) {
  if (chrono::abs(now.wall - time_without_step(*this, now)) < smallest_step) {
    step_seen.reset();
  } else if (!step_seen) {
    step_seen = now.uptime;
  }
  const bool step_has_lasted = step_seen && now.uptime - *step_seen >= time_to_believe_a_step;
  if (anchor.boot != now.boot || step_has_lasted) *this = {now};
}

}  // namespace sallyport::runner::jobs
