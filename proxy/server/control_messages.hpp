#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/path/job.hpp"

/// The packets of docs/control-socket.md.
namespace sallyport::proxy::control {

constexpr std::size_t max_packet_bytes = 64 * 1024;

struct Request {
  enum class Type { status, attach, finish };

  Type type;
  /// For `attach`.
  Job::Terms job;
};

base::Result<Request> parse_request(std::string_view packet);

struct Addresses {
  std::vector<base::Endpoint> listen;
  std::vector<base::Endpoint> admin;
};

std::string error_reply(std::string_view message);
std::string status_reply(const std::string& policy, const Addresses& addresses);
std::string attached_reply(const std::string& policy, const std::optional<std::string>& ca_certificate);
std::string summary_reply(const Job::Summary& summary);

}  // namespace sallyport::proxy::control
