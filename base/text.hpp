#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sallyport::base {

// Protocol text is ASCII whatever the locale, so <cctype> is of no use here.
constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}
constexpr bool is_alpha(char c) {
  return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}
constexpr bool is_alnum(char c) {
  return is_alpha(c) || is_digit(c);
}
constexpr bool is_ascii(char c) {
  return static_cast<unsigned char>(c) < 0x80;
}
constexpr bool is_control(char c) {
  return static_cast<unsigned char>(c) < 0x20 || c == 0x7f;
}

constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() &&
         std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) { return to_lower(x) == to_lower(y); });
}

constexpr bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
  return equals_ignoring_case(text.substr(0, prefix.size()), prefix);
}

/// Without leading and trailing spaces and tabs.
constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

/// Removes and returns what stands before the first `separator`, which is dropped; all of `text` if none
/// does.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t end = text.find(separator);
  const std::string_view part = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return part;
}

/// Grows `out` once for all parts, none of which may lie in it. Inlined, a literal is copied without a call.
template <std::same_as<std::string_view>... Parts>
[[gnu::always_inline]] inline void append(std::string& out, Parts... parts) {
  const std::size_t start = out.size();
  out.append((parts.size() + ...), '\0');
  char* next = out.data() + start;
  ((next = std::copy(parts.begin(), parts.end(), next)), ...);
}

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

/// Every part, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

template <typename Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string text;
  bool first = true;
  for (const auto& part : parts) {
    if (!std::exchange(first, false)) text += separator;
    text += part;
  }
  return text;
}

/// Digits only: no sign, space or prefix.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);

/// `text` made safe for a terminal or log line: controls, direction marks and invalid UTF-8 become \xNN.
std::string printable(std::string_view text);

/// Printable, in quotes, and shortened if long: how messages show what a user wrote.
std::string quote(std::string_view text);

/// `text` with each byte that is not part of a UTF-8 character replaced by U+FFFD, as JSON needs.
std::string to_valid_utf8(std::string_view text);

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string_view> closest_word(std::string_view word,
                                             std::span<const std::string_view> candidates);

/// Lets maps keyed by std::string be searched with a view.
struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
};

}  // namespace sallyport::base
