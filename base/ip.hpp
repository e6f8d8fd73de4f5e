#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::base {

/// An IPv4 or IPv6 address. The default is 0.0.0.0.
class IpAddress {
 public:
  IpAddress() = default;
  /// From 4 or 16 bytes in network order.
  explicit IpAddress(std::span<const std::uint8_t> bytes);
  static IpAddress v4(std::uint32_t value);
  /// Dotted decimal, or IPv6 with no brackets and no zone.
  static std::optional<IpAddress> parse(std::string_view text);

  bool is_v4() const { return size_ == 4; }
  bool is_unspecified() const { return bytes_ == decltype(bytes_){}; }
  bool is_loopback() const;
  unsigned bits() const { return size_ * 8U; }
  std::span<const std::uint8_t> bytes() const { return {bytes_.data(), size_}; }

  /// The IPv4 address inside ::ffff:a.b.c.d; any other address unchanged.
  IpAddress unmapped() const;
  /// With every bit after the first `prefix` cleared.
  IpAddress masked(unsigned prefix) const;
  std::string to_string() const;

  auto operator<=>(const IpAddress&) const = default;

 private:
  std::uint8_t size_ = 4;
  std::array<std::uint8_t, 16> bytes_{};
};

/// A CIDR block.
struct IpRange {
  IpAddress network;
  unsigned prefix = 0;

  /// "10.0.0.0/8", or one address. Bits set after the prefix are an error: the intent is unclear.
  static Result<IpRange> parse(std::string_view text);

  bool contains(const IpAddress& address) const {
    if (address.is_v4() != network.is_v4()) return false;
    if (prefix >= 8 && address.bytes()[0] != network.bytes()[0]) return false;
    return address.masked(prefix) == network;
  }
  bool is_single_address() const { return prefix == network.bits(); }
  std::string to_string() const;

  auto operator<=>(const IpRange&) const = default;
};

/// An address and a port.
struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  /// "127.0.0.1:80" or "[::1]:80". Without a `default_port` the port is required.
  static Result<Endpoint> parse(std::string_view text, std::optional<std::uint16_t> default_port = {});
  /// Empty for families other than IPv4 and IPv6.
  static std::optional<Endpoint> from_sockaddr(const sockaddr* address);

  /// Fills `storage` and returns the length used.
  socklen_t to_sockaddr(sockaddr_storage& storage) const;
  std::string to_string() const;

  auto operator<=>(const Endpoint&) const = default;
};

}  // namespace sallyport::base
