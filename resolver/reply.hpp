#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/ip.hpp"

namespace sallyport::resolver {

enum class RecordType { a, aaaa };

/// What one query, for A or for AAAA, came to.
struct Reply {
  std::vector<base::IpAddress> addresses;
  /// The shortest TTL in the answer, aliases included; for an empty answer, the zone's negative TTL.
  std::chrono::seconds ttl{0};
  /// Why there is no address.
  std::string error;
  /// The server said nothing about the name, so another one may know better.
  bool failed = false;
  /// The query never left, for want of a descriptor.
  bool overloaded = false;
};

/// Reads a DNS response. c-ares's own readers give an address a TTL that ignores its CNAME's.
Reply read_reply(std::span<const std::uint8_t> message);

}  // namespace sallyport::resolver
