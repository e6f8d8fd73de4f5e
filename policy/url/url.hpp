#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "policy/reason.hpp"
#include "policy/url/host.hpp"

namespace sallyport::policy {

struct Authority {
  Host host;
  std::uint16_t port = 0;

  /// "host:port". The port may be left out only if there is a `default_port`.
  static base::Result<Authority, Refusal> parse(std::string_view text,
                                                std::optional<std::uint16_t> default_port = {});

  std::string to_string() const { return host.in_url() + ":" + std::to_string(port); }
  bool operator==(const Authority&) const = default;
};

/// An http or https URL. A user name and password are dropped when it is read.
struct Url {
  bool tls = false;
  Authority authority;
  /// The path and query, starting with '/'.
  std::string target;
  /// With its '#', or empty.
  std::string fragment;

  /// Reads a URL, or a reference relative to `base`, as the WHATWG URL standard does, or refuses it.
  static base::Result<Url, Refusal> parse(std::string_view text, const Url* base = nullptr);
  /// Reads the absolute URL of a request line. Nothing is repaired, and the path and query are kept byte for
  /// byte.
  static base::Result<Url, Refusal> parse_request_target(std::string_view text);
  /// For judging a URL that a person typed. Like `parse`, but a path that a client could send as it stands
  /// is kept, so that the verdict on its dot segments is the proxy's.
  static base::Result<Url, Refusal> parse_as_sent(std::string_view text);

  std::uint16_t default_port() const { return tls ? 443 : 80; }
  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  /// Without the '?'.
  std::string_view query() const;
  /// The value of a Host header.
  std::string host_field() const;
  bool same_origin(const Url& other) const { return tls == other.tls && authority == other.authority; }
  std::string to_string() const;
};

}  // namespace sallyport::policy
