#pragma once

#include <string>

#include "policy/policy.hpp"
#include "proxy/broker/credential.hpp"
#include "proxy/http/head.hpp"

/// Which headers pass, in each direction. Heads are rebuilt from what was parsed, never copied.
namespace sallyport::proxy {

struct Outgoing {
  const policy::Request& request;
  const policy::Grant& grant;
  /// Null unless the rule injects one.
  const Credential* credential;
  http::Framing framing;
  bool counts_decoded_bytes = false;
  /// A redirect has led to another origin, or has turned the request into a GET.
  bool left_origin = false;
  bool dropped_body = false;
};

/// Appends the whole head that goes to the origin.
void append_request_head(std::string& out, const http::RequestHead& head, const Outgoing& outgoing);

struct Incoming {
  bool drop_cookies = false;
  /// The redirect has been judged, so the origin's own spelling of its target does not pass.
  bool drop_location = false;
  bool drop_content_fields = false;
};

/// Appends the status line and the fields that pass, but not the framing or the empty line.
void append_response_fields(std::string& out, const http::ResponseHead& head, const Incoming& incoming);

/// Whether every type that a client could take the body for matches one of the patterns.
bool content_type_allowed(const http::ResponseHead& head, const std::vector<std::string>& patterns);

/// Whether the request logs in to the connection rather than to the request, as NTLM does.
bool authenticates_connection(const http::RequestHead& head);

}  // namespace sallyport::proxy
