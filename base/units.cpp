#include "base/units.hpp"

#include <array>
#include <optional>
#include <span>

#include "base/text.hpp"

namespace sallyport::base {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// Largest first.
constexpr auto size_units = std::to_array<Unit>({{"TiB", 1ULL << 40},
                                                 {"TB", 1'000'000'000'000},
                                                 {"GiB", 1ULL << 30},
                                                 {"GB", 1'000'000'000},
                                                 {"MiB", 1ULL << 20},
                                                 {"MB", 1'000'000},
                                                 {"KiB", 1ULL << 10},
                                                 {"kB", 1'000},
                                                 {"B", 1}});
constexpr auto time_units =
    std::to_array<Unit>({{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1'000}, {"ms", 1}});

constexpr std::uint64_t largest_size = 1ULL << 60;
constexpr std::uint64_t longest_duration = 3660 * time_units[0].factor;

template <typename Predicate>
std::string_view take_while(std::string_view& text, Predicate predicate) {
  const std::string_view part = text.substr(0, std::ranges::find_if_not(text, predicate) - text.begin());
  text = trim(text.substr(part.size()));
  return part;
}

/// Takes one number and its unit from the front of `text`. Empty unless that is a whole count up to `most`.
std::optional<std::uint64_t> take_quantity(std::string_view& text, std::span<const Unit> units,
                                           std::uint64_t most) {
  std::string_view fraction = take_while(text, [](char c) { return is_digit(c) || c == '.'; });
  const std::string_view name = take_while(text, is_alpha);
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& u) { return equals_ignoring_case(u.name, name); });
  const auto whole = parse_unsigned(take_until(fraction, '.'));
  const auto part = fraction.empty() ? 0 : parse_unsigned(fraction);
  if (unit == units.end() || !whole || !part || fraction.size() > 6 || *whole > most / unit->factor) {
    return std::nullopt;
  }
  std::uint64_t scale = 1;
  for (std::size_t i = 0; i < fraction.size(); ++i) scale *= 10;
  const std::uint64_t value = *whole * unit->factor + *part * unit->factor / scale;
  if (value == 0 && *part != 0) return std::nullopt;
  return value;
}

std::string format(std::uint64_t value, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](const Unit& u) { return value % u.factor == 0; });
  return std::to_string(value / unit->factor) + std::string(unit->name);
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  if (const auto bytes = parse_unsigned(rest); bytes && *bytes <= largest_size) return *bytes;
  const auto bytes = take_quantity(rest, size_units, largest_size);
  if (!bytes || !rest.empty()) {
    return Error{quote(text) +
                 " is not a size; write one like 500kB, 2MB or 16KiB (kB, MB and GB are decimal; "
                 "KiB, MiB and GiB are binary)"};
  }
  return *bytes;
}

Result<Duration> parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest == "0") return Duration(0);
  std::uint64_t total = 0;
  do {
    const auto part = take_quantity(rest, time_units, longest_duration);
    total += part.value_or(0);
    if (!part || total > longest_duration) {
      return Error{quote(text) +
                   " is not a duration of up to ten years; write a number and a unit, like "
                   "500ms, 30s, 5m, 1h or 7d"};
    }
  } while (!rest.empty());
  return Duration(total);
}

std::string format_size(std::uint64_t bytes) {
  return bytes == 0 ? "0B" : format(bytes, size_units);
}

std::string format_duration(Duration duration) {
  return duration.count() == 0 ? "0s" : format(duration.count(), time_units);
}

}  // namespace sallyport::base
