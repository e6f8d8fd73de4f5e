#include "policy/limits.hpp"

#include <array>

#include "base/units.hpp"

namespace sallyport::policy {

std::string LimitKey::format(const Limits& limits) const {
  const std::uint64_t value = limits.*member;
  if (value == unlimited) return "unlimited";
  if (unit == Unit::bytes) return base::format_size(value);
  return unit == Unit::time ? base::format_duration(base::Duration(value)) : std::to_string(value);
}

std::span<const LimitKey> limit_keys() {
  using enum LimitKey::Unit;
  static constexpr auto keys = std::to_array<LimitKey>({
      {"request_bytes", bytes, &Limits::request_bytes},
      {"response_bytes", bytes, &Limits::response_bytes},
      {"target_bytes", bytes, &Limits::target_bytes},
      {"redirects", count, &Limits::redirects},
      {"connect_time", time, &Limits::connect_time},
      {"idle_time", time, &Limits::idle_time},
      {"total_time", time, &Limits::total_time},
      {"tunnel_time", time, &Limits::tunnel_time},
      {"tunnel_bytes", bytes, &Limits::tunnel_bytes},
      {"decoded_bytes", bytes, &Limits::decoded_bytes},
      {"requests_per_second", count, &Limits::requests_per_second},
      {"connections", count, &Limits::connections},
  });
  return keys;
}

}  // namespace sallyport::policy
