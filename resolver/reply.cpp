#include "resolver/reply.hpp"

#include <arpa/nameser.h>

#include <algorithm>

namespace sallyport::resolver {
namespace {

/// For an empty answer that comes without an SOA record.
constexpr std::uint32_t default_negative_ttl = 5;

/// RFC 2308, section 5: the lesser of the SOA record's TTL and its last field.
std::uint32_t negative_ttl(ns_msg& message) {
  ns_rr record;
  for (int i = 0; ns_parserr(&message, ns_s_ns, i, &record) == 0; ++i) {
    if (record.type != ns_t_soa || record.rdlength < 22) continue;
    return std::min(record.ttl, static_cast<std::uint32_t>(ns_get32(record.rdata + record.rdlength - 4)));
  }
  return default_negative_ttl;
}

}  // namespace

Reply read_reply(std::span<const std::uint8_t> message) {
  Reply malformed{.error = "the DNS server's reply is malformed", .failed = true};
  ns_msg parsed;
  if (ns_initparse(message.data(), static_cast<int>(message.size()), &parsed) != 0) return malformed;

  Reply reply;
  std::uint32_t ttl = UINT32_MAX;
  for (int i = 0; i < ns_msg_count(parsed, ns_s_an); ++i) {
    ns_rr record;
    if (ns_parserr(&parsed, ns_s_an, i, &record) != 0) return malformed;
    ttl = std::min(ttl, record.ttl > INT32_MAX ? 0 : record.ttl);  // RFC 2181, section 8
    if (record.type != ns_t_a && record.type != ns_t_aaaa) continue;
    if (record.rdlength != (record.type == ns_t_a ? 4 : 16)) return malformed;
    reply.addresses.emplace_back(std::span(record.rdata, record.rdlength));
  }
  if (reply.addresses.empty()) {
    const bool unknown = ns_msg_getflag(parsed, ns_f_rcode) == ns_r_nxdomain;
    reply.error = unknown ? "the name does not exist" : "the name has no address";
    ttl = std::min(ttl, negative_ttl(parsed));
  }
  reply.ttl = std::chrono::seconds(ttl);
  return reply;
}

}  // namespace sallyport::resolver
