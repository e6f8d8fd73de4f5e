#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/reason.hpp"
#include "policy/url/url.hpp"

namespace sallyport::proxy {

/// A redirect that was followed or refused.
struct Hop {
  /// The status of the response that redirected, and where to.
  int status;
  policy::Url url;
  std::optional<base::IpAddress> address;
};

/// All that is kept of one request or tunnel. The views are valid only while it is being reported.
struct Record {
  std::uint64_t id = 0;
  base::Endpoint client;
  std::string_view role;
  std::string_view job;
  /// Empty for HTTP/1.
  std::string_view protocol;
  std::string_view method;
  /// Null if the request could not be read.
  const policy::Url* url = nullptr;
  std::optional<base::IpAddress> address;
  policy::Decision decision = policy::Decision::allow;
  policy::Reason reason = policy::Reason::none;
  std::string_view detail;
  std::string_view rule;
  std::string_view policy;
  int status = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  std::chrono::milliseconds duration{0};
  std::span<const Hop> hops;
};

/// 16 hex digits.
std::string format_id(std::uint64_t id);

/// Appends the record as one line of JSON. Paths and queries are left out unless `with_target`.
void append_audit_line(std::string& out, const Record& record, std::chrono::system_clock::time_point time,
                       bool with_target);

}  // namespace sallyport::proxy
