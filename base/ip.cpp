#include "base/ip.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/text.hpp"

namespace sallyport::base {

IpAddress::IpAddress(std::span<const std::uint8_t> bytes) : size_(bytes.size() == 4 ? 4 : 16) {
  std::ranges::copy(bytes.first(size_), bytes_.begin());
}

IpAddress IpAddress::v4(std::uint32_t value) {
  IpAddress address;
  const std::uint32_t network_order = htonl(value);
  std::memcpy(address.bytes_.data(), &network_order, 4);
  return address;
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  IpAddress address;
  address.size_ = text.find(':') == std::string_view::npos ? 4 : 16;
  if (inet_pton(address.is_v4() ? AF_INET : AF_INET6, std::string(text).c_str(), address.bytes_.data()) !=
      1) {
    return std::nullopt;
  }
  return address;
}

bool IpAddress::is_loopback() const {
  return is_v4() ? bytes_[0] == 127 : bytes_[15] == 1 && masked(120).is_unspecified();
}

IpAddress IpAddress::unmapped() const {
  constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (is_v4() || !std::ranges::equal(bytes().first(12), mapped)) return *this;
  return IpAddress(bytes().last(4));
}

IpAddress IpAddress::masked(unsigned prefix) const {
  IpAddress result = *this;
  if (prefix >= bits()) return result;
  result.bytes_[prefix / 8] &= static_cast<std::uint8_t>(0xff00U >> (prefix % 8));
  std::fill(result.bytes_.begin() + prefix / 8 + 1, result.bytes_.end(), 0);
  return result;
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!is_v4()) return inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
  // Every audit line shows two of these, and inet_ntop formats them through sprintf.
  char* end = text.data();
  for (const std::uint8_t byte : bytes()) {
    end = std::to_chars(end, end + 3, byte).ptr;
    *end++ = '.';
  }
  return {text.data(), end - 1};
}

Result<IpRange> IpRange::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto address = IpAddress::parse(text.substr(0, slash));
  if (!address) {
    return Error{quote(text) + " is not an address or a CIDR range; write one like 10.20.0.0/16 or fd00::/8"};
  }
  const auto prefix =
      slash == std::string_view::npos ? address->bits() : parse_unsigned(text.substr(slash + 1));
  if (!prefix || *prefix > address->bits()) {
    return Error{quote(text) + " has a bad prefix length; write a number from 0 to " +
                 std::to_string(address->bits())};
  }
  const auto length = static_cast<unsigned>(*prefix);
  const IpRange range{address->masked(length), length};
  if (range.network != *address) {
    return Error{quote(text) + " has bits set after its prefix; write " + range.to_string() +
                 " for the range, or " + address->to_string() + " for the one address"};
  }
  // Mapped addresses are compared as IPv4 everywhere, so a range of them has to be IPv4 too.
  if (!address->is_v4() && address->unmapped().is_v4()) return IpRange{address->unmapped(), length - 96};
  return range;
}

std::string IpRange::to_string() const {
  return network.to_string() + "/" + std::to_string(prefix);
}

Result<Endpoint> Endpoint::parse(std::string_view text, std::optional<std::uint16_t> default_port) {
  if (const auto bare = IpAddress::parse(text); bare && default_port) return Endpoint{*bare, *default_port};
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto address = IpAddress::parse(host);
  const auto port = parse_unsigned(colon == std::string_view::npos ? "" : text.substr(colon + 1));
  if (!address || address->is_v4() == bracketed || !port || *port > 65535) {
    return Error{quote(text) + " is not an address and port; write one like 127.0.0.1:4750 or [::1]:4750"};
  }
  return Endpoint{*address, static_cast<std::uint16_t>(*port)};
}

std::optional<Endpoint> Endpoint::from_sockaddr(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    const auto* v4 = reinterpret_cast<const sockaddr_in*>(address);
    return Endpoint{IpAddress::v4(ntohl(v4->sin_addr.s_addr)), ntohs(v4->sin_port)};
  }
  if (address->sa_family != AF_INET6) return std::nullopt;
  const auto* v6 = reinterpret_cast<const sockaddr_in6*>(address);
  return Endpoint{IpAddress(v6->sin6_addr.s6_addr).unmapped(), ntohs(v6->sin6_port)};
}

socklen_t Endpoint::to_sockaddr(sockaddr_storage& storage) const {
  if (address.is_v4()) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&v4.sin_addr, address.bytes().data(), 4);
    std::memcpy(&storage, &v4, sizeof v4);
    return sizeof v4;
  }
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  std::memcpy(&v6.sin6_addr, address.bytes().data(), 16);
  std::memcpy(&storage, &v6, sizeof v6);
  return sizeof v6;
}

std::string Endpoint::to_string() const {
  return (address.is_v4() ? address.to_string() : "[" + address.to_string() + "]") + ":" +
         std::to_string(port);
}

}  // namespace sallyport::base
