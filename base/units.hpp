#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::base {

using Duration = std::chrono::milliseconds;

/// "2MB", "1.5 GiB" or a count of bytes. kB, MB, GB and TB are decimal; KiB, MiB, GiB and TiB are binary.
Result<std::uint64_t> parse_size(std::string_view text);

/// "500ms", "30s", "1.5h", "1h30m" or "7d", up to ten years. Only zero may go without a unit.
Result<Duration> parse_duration(std::string_view text);

/// In the largest unit that is exact, so that the parsers read the same value back.
std::string format_size(std::uint64_t bytes);
std::string format_duration(Duration duration);

}  // namespace sallyport::base
