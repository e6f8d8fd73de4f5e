#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

namespace sallyport::policy {

constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

/// Sizes are in bytes and times in milliseconds.
struct Limits {
  std::uint64_t request_bytes = 100'000'000;
  std::uint64_t response_bytes = 1'000'000'000;
  std::uint64_t target_bytes = 16'384;
  std::uint64_t redirects = 3;
  std::uint64_t connect_time = 10'000;
  std::uint64_t idle_time = 300'000;
  std::uint64_t total_time = 3'600'000;
  std::uint64_t tunnel_time = 86'400'000;
  std::uint64_t tunnel_bytes = unlimited;
  std::uint64_t decoded_bytes = unlimited;
  std::uint64_t requests_per_second = unlimited;
  std::uint64_t connections = unlimited;
  /// Unset, tunnel_bytes yields to the other two caps; set to `unlimited`, it lifts them.
  bool tunnel_bytes_set = false;
  /// Whether the policy wrote the cap. Only a written one has to bound a tunnel to a named host.
  bool request_bytes_set = false;
  bool response_bytes_set = false;
};

struct LimitKey {
  enum class Unit { bytes, time, count };

  std::string_view name;
  Unit unit;
  std::uint64_t Limits::* member;

  /// As a policy would spell the value.
  std::string format(const Limits& limits) const;
};

std::span<const LimitKey> limit_keys();

}  // namespace sallyport::policy
