#include "policy/addresses.hpp"

#include <algorithm>

namespace sallyport::policy {
namespace {

using base::IpAddress;
using base::IpRange;

struct Block {
  IpRange range;
  std::string_view name;

  Block(std::string_view cidr, std::string_view description)
      : range(*IpRange::parse(cidr)), name(description) {}
};

/// IANA's special-purpose blocks are refused whole. The few reachable anycast addresses inside them serve no
/// HTTP.
const std::vector<Block>& reserved_blocks() {
  static const std::vector<Block> blocks{
      {"0.0.0.0/8", "this network, RFC 791"},
      {"10.0.0.0/8", "private, RFC 1918"},
      {"100.64.0.0/10", "shared address space, RFC 6598"},
      {"127.0.0.0/8", "loopback, RFC 1122"},
      {"168.63.129.16/32", "Azure's platform address"},
      {"169.254.0.0/16", "link-local, RFC 3927"},
      {"172.16.0.0/12", "private, RFC 1918"},
      {"192.0.0.0/24", "IETF protocol assignments, RFC 6890"},
      {"192.0.2.0/24", "documentation, RFC 5737"},
      {"192.88.99.0/24", "6to4 relays, RFC 7526"},
      {"192.168.0.0/16", "private, RFC 1918"},
      {"198.18.0.0/15", "benchmarking, RFC 2544; some VPNs answer DNS from it"},
      {"198.51.100.0/24", "documentation, RFC 5737"},
      {"203.0.113.0/24", "documentation, RFC 5737"},
      {"224.0.0.0/4", "multicast, RFC 5771"},
      {"240.0.0.0/4", "reserved and broadcast, RFC 1112"},
      {"::1/128", "loopback, RFC 4291"},
      {"2001::/23", "IETF protocol assignments and Teredo, RFC 2928"},
      {"2001:db8::/32", "documentation, RFC 3849"},
      {"2002::/16", "6to4, RFC 3056"},
      {"3fff::/20", "documentation, RFC 9637"},
      {"fc00::/7", "unique local, RFC 4193"},
      {"fe80::/10", "link-local, RFC 4291"},
      {"ff00::/8", "multicast, RFC 4291"},
      {"::/3", "outside global unicast, RFC 4291"},
      {"4000::/2", "outside global unicast, RFC 4291"},
      {"8000::/1", "outside global unicast, RFC 4291"},
  };
  return blocks;
}

const std::vector<Block>& metadata_addresses() {
  static const std::vector<Block> blocks{
      {"100.96.0.96", "Volcengine and BytePlus"},
      {"100.100.100.200", "Alibaba Cloud"},
      {"168.63.129.16", "Azure"},
      {"169.254.0.23", "Tencent Cloud"},
      {"169.254.42.42", "Scaleway"},
      {"169.254.169.252", "Google Kubernetes Engine"},
      {"169.254.169.254", "most clouds"},
      {"169.254.170.2", "Amazon ECS"},
      {"169.254.170.23", "Amazon EKS"},
      {"192.0.0.192", "Oracle Cloud at Customer"},
      {"fd00:42::42", "Scaleway"},
      {"fd00:c1::a9fe:a9fe", "Oracle Cloud"},
      {"fd00:100::100:200", "Alibaba Cloud"},
      {"fd00:ec2::23", "Amazon EKS"},
      {"fd00:ec2::254", "Amazon EC2"},
      {"fd00:a9fe:a9fe::1", "Akamai (Linode)"},
      {"fd20:ce::254", "Google Cloud"},
      {"fe80::a9fe:a9fe", "OpenStack and Akamai (Linode)"},
  };
  return blocks;
}

/// Blocks by their first byte, since every request asks about an address and most bytes have none.
class BlockIndex {
 public:
  explicit BlockIndex(const std::vector<Block>& blocks) {
    for (const Block& block : blocks) {
      const unsigned first = block.range.network.bytes()[0];
      const unsigned count = 256U >> std::min(block.range.prefix, 8U);
      for (unsigned byte = first; byte < first + count; ++byte) by_first_byte_.at(byte).push_back(&block);
    }
  }

  std::string_view name_of(const IpAddress& address) const {
    for (const Block* block : by_first_byte_[address.bytes()[0]]) {
      if (block->range.contains(address)) return block->name;
    }
    return {};
  }

 private:
  std::array<std::vector<const Block*>, 256> by_first_byte_;
};

/// RFC 6052, section 2.2: the IPv4 address follows the prefix, and skips byte 8.
IpAddress translated(const IpAddress& address, unsigned prefix) {
  std::array<std::uint8_t, 4> bytes{};
  std::size_t from = prefix / 8;
  for (std::uint8_t& byte : bytes) {
    if (from == 8) ++from;
    byte = address.bytes()[from++];
  }
  return IpAddress(bytes);
}

}  // namespace

IpAddress effective_address(const IpAddress& address, std::span<const IpRange> nat64_prefixes) {
  static const IpRange well_known = *IpRange::parse("64:ff9b::/96");
  if (address.unmapped().is_v4()) return address.unmapped();
  if (well_known.contains(address)) return translated(address, well_known.prefix);
  for (const IpRange& range : nat64_prefixes) {
    if (range.contains(address)) return translated(address, range.prefix);
  }
  return address;
}

std::string_view reserved_as(const IpAddress& address) {
  static const BlockIndex index(reserved_blocks());
  return index.name_of(address);
}

bool is_metadata_address(const IpAddress& address) {
  static const BlockIndex index(metadata_addresses());
  return !index.name_of(address).empty();
}

bool LocalHost::listens_on(const base::Endpoint& endpoint) const {
  const IpAddress& address = endpoint.address;
  return std::ranges::any_of(listeners, [&](const base::Endpoint& listener) {
    if (listener.port != endpoint.port) return false;
    // Linux connects the unspecified address to the machine itself.
    if (listener.address == address || address.is_unspecified()) return true;
    return listener.address.is_unspecified() && (address.is_loopback() || addresses.contains(address));
  });
}

}  // namespace sallyport::policy
