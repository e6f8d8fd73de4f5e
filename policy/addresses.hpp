#pragma once

#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "base/ip.hpp"

namespace sallyport::policy {

/// The IPv4 address that `address` carries (mapped, or under a NAT64 prefix), or else `address` itself.
base::IpAddress effective_address(const base::IpAddress& address,
                                  std::span<const base::IpRange> nat64_prefixes);

/// Why an effective address is not public, or empty if it is.
std::string_view reserved_as(const base::IpAddress& address);

/// Whether a cloud hands out credentials at this address.
bool is_metadata_address(const base::IpAddress& address);

/// The machine that the proxy runs on.
struct LocalHost {
  std::set<base::IpAddress> addresses;
  std::vector<base::Endpoint> listeners;

  /// Whether connecting to `endpoint` could reach one of `listeners`.
  bool listens_on(const base::Endpoint& endpoint) const;
};

/// Ranges with a value each. A look-up costs one search per distinct prefix length.
template <typename Value>
class RangeMap {
 public:
  /// Returns the value that the range has afterwards, which is the earlier one if there is one.
  const Value& add(const base::IpRange& range, const Value& value) {
    prefixes_.insert(range.prefix);
    return values_.try_emplace(range, value).first->second;
  }

  const Value* longest_match(const base::IpAddress& address) const {
    for (const unsigned prefix : prefixes_) {
      const auto found = values_.find({address.masked(prefix), prefix});
      if (found != values_.end()) return &found->second;
    }
    return nullptr;
  }

 private:
  std::set<unsigned, std::greater<>> prefixes_;
  std::map<base::IpRange, Value> values_;
};

}  // namespace sallyport::policy
