#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/ip.hpp"
#include "base/result.hpp"

namespace sallyport::policy {

/// A DNS name or an address, in the one spelling that rules are matched against.
class Host {
 public:
  /// Reads the host part of a URL as the WHATWG URL standard does, or refuses it. Every numeric spelling
  /// (127.1, 0x7f.1, 2130706433) becomes an address. A name comes out as lower-case ASCII with no trailing
  /// dot, and has only letters, digits, '-' and '_' in its labels.
  static base::Result<Host> parse(std::string_view text);

  /// The name, or the address without brackets.
  const std::string& text() const { return text_; }
  /// Empty for a name.
  const std::optional<base::IpAddress>& address() const { return address_; }
  /// As a URL spells it: an IPv6 address has brackets.
  std::string in_url() const;

  bool operator==(const Host& other) const { return text_ == other.text_; }

 private:
  explicit Host(std::string name) : text_(std::move(name)) {}
  explicit Host(const base::IpAddress& address) : text_(address.to_string()), address_(address) {}

  std::string text_;
  std::optional<base::IpAddress> address_;
};

}  // namespace sallyport::policy
