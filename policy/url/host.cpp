#include "policy/url/host.hpp"

#include <idn2.h>

#include <memory>

#include "base/text.hpp"
#include "policy/url/percent.hpp"

namespace sallyport::policy {
namespace {

using base::Error;
using base::IpAddress;

constexpr std::size_t longest_name = 253;
constexpr std::size_t longest_label = 63;
/// Before percent-decoding and IDNA, which both shrink it.
constexpr std::size_t longest_spelling = 4096;

std::optional<std::string> to_ascii(std::string name) {
  if (std::ranges::all_of(name, base::is_ascii)) return base::to_lower(name);
  // Since Unicode 15.1 the capital sharp s maps to the small one. libidn2 2.3 still makes it "ss", another
  // host.
  for (std::size_t at = 0; (at = name.find("\u1e9e", at)) != std::string::npos;)
    name.replace(at, 3, "\u00df");
  char* ascii = nullptr;
  if (name.find('\0') != std::string::npos ||
      idn2_to_ascii_8z(name.c_str(), &ascii, IDN2_NONTRANSITIONAL) != IDN2_OK) {
    return std::nullopt;
  }
  const std::unique_ptr<char, decltype(&idn2_free)> owner(ascii, idn2_free);
  return base::to_lower(ascii);
}

bool ends_in_number(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  if (last.starts_with("0x")) return last.find_first_not_of("0123456789abcdef", 2) == std::string_view::npos;
  return !last.empty() && std::ranges::all_of(last, base::is_digit);
}

std::optional<std::uint64_t> parse_ipv4_part(std::string_view part) {
  if (part == "0x") return 0;
  if (part.starts_with("0x")) return base::parse_unsigned(part.substr(2), 16);
  return base::parse_unsigned(part, part.starts_with('0') ? 8 : 10);
}

/// One to four numbers in any base; the last fills the bytes that remain.
std::optional<IpAddress> parse_ipv4(std::string_view name) {
  const auto parts = base::split(name, '.');
  if (parts.size() > 4) return std::nullopt;
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t bits = i + 1 < parts.size() ? 8 : 32 - 8 * i;
    const auto part = parse_ipv4_part(parts[i]);
    if (!part || *part >> bits != 0) return std::nullopt;
    value = value << bits | *part;
  }
  return IpAddress::v4(static_cast<std::uint32_t>(value));
}

/// What keeps `name` from being a DNS name, or nothing.
std::string_view fault_in(std::string_view name) {
  if (name.size() > longest_name) return "it is longer than 253 characters";
  if (name.empty() || name.ends_with('.')) return "it has an empty label";
  while (!name.empty()) {
    const std::string_view label = base::take_until(name, '.');
    if (label.empty()) return "it has an empty label";
    if (label.size() > longest_label) return "a label is longer than 63 characters";
    if (!std::ranges::all_of(label, [](char c) { return base::is_alnum(c) || c == '-' || c == '_'; })) {
      return "a name has only letters, digits, '-', '_' and dots";
    }
  }
  return {};
}

}  // namespace

base::Result<Host> Host::parse(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return Error{base::quote(text) + " is not a host: " + std::string(why)};
  };
  if (text.empty() || text.size() > longest_spelling) return refuse("it is empty or far too long");
  if (text.starts_with('[')) {
    const auto address = IpAddress::parse(text.substr(1, text.size() - 2));
    if (!text.ends_with(']') || !address || address->is_v4())
      return refuse("brackets hold an IPv6 address, with no zone");
    return Host(*address);
  }
  auto name = to_ascii(text.find('%') == std::string_view::npos ? std::string(text) : percent_decode(text));
  if (!name) return refuse("it is not a valid international name");
  if (name->ends_with('.')) name->pop_back();
  if (ends_in_number(*name)) {
    const auto address = parse_ipv4(*name);
    if (!address) return refuse("it ends in a number but is not an IPv4 address");
    return Host(*address);
  }
  if (const std::string_view fault = fault_in(*name); !fault.empty()) return refuse(fault);
  return Host(*std::move(name));
}

std::string Host::in_url() const {
  return address_ && !address_->is_v4() ? "[" + text_ + "]" : text_;
}

}  // namespace sallyport::policy
