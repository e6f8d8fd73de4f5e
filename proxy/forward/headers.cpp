#include "proxy/forward/headers.hpp"

#include <array>

#include "proxy/http/body.hpp"
#include "proxy/http/inflater.hpp"

namespace sallyport::proxy {
namespace {

using http::append_field;
using namespace std::string_view_literals;

// All names here are canonical.

/// RFC 9110, section 7.6.1, and the fields that we write ourselves.
constexpr std::array per_hop{"connection"sv, "keep-alive"sv,     "te"sv,  "trailer"sv, "transfer-encoding"sv,
                             "upgrade"sv,    "content-length"sv, "host"sv};
constexpr std::array credentials{"authorization"sv, "cookie"sv, "x-api-key"sv};
/// Where else APIs look for an account. An injected secret has to be the only one.
constexpr std::array other_credentials{
    "api-key"sv,   "apikey"sv,         "x-auth-token"sv,         "x-access-token"sv, "private-token"sv,
    "job-token"sv, "x-goog-api-key"sv, "x-amz-security-token"sv, "x-vault-token"sv};
constexpr std::array method_overrides{"x-http-method-override"sv, "x-http-method"sv, "x-method-override"sv};
constexpr std::array path_overrides{"x-original-url"sv, "x-rewrite-url"sv, "x-original-uri"sv};
/// Each could make an origin send a secret in pieces or in a form that masking does not see.
constexpr std::array unmaskable{"range"sv, "if-range"sv, "request-range"sv, "sec-websocket-extensions"sv,
                                "accept-charset"sv};
constexpr std::array handshake{"sec-websocket-key"sv, "sec-websocket-version"sv};

bool among(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

bool matches_any(const std::vector<std::string>& globs, std::string_view text) {
  return std::ranges::any_of(globs,
                             [&](const std::string& glob) { return policy::glob_matches(glob, text); });
}

bool is_per_hop(const http::Head& head, const http::Field& field, std::string_view name) {
  return among(per_hop, name) || head.has_connection_option(field.key);
}

bool may_leave(std::string_view name, const Outgoing& outgoing) {
  const policy::Terms& terms = outgoing.grant.terms();
  if (name.starts_with("proxy-") || name.starts_with("x-forwarded-") || name == "forwarded" ||
      name == "x-real-ip")
    return false;
  if (matches_any(terms.strip_headers, name)) return false;
  if (outgoing.dropped_body && (name.starts_with("content-") || name == "expect")) return false;
  if ((!outgoing.grant.passes_credentials() || outgoing.left_origin) && among(credentials, name))
    return false;
  if (outgoing.left_origin && among(other_credentials, name)) return false;
  if (outgoing.credential != nullptr && (name == outgoing.credential->header() || among(credentials, name) ||
                                         among(other_credentials, name) || among(unmaskable, name))) {
    return false;
  }
  if ((terms.methods || terms.inject) && among(method_overrides, name)) return false;
  if ((terms.paths || terms.query) && among(path_overrides, name)) return false;
  if (!terms.allow_headers || matches_any(*terms.allow_headers, name)) return true;
  return outgoing.request.kind == policy::Request::Kind::websocket && among(handshake, name);
}

/// Those of the client's codings whose output we can count. A range of a compressed body cannot be expanded.
std::string countable_codings(const http::RequestHead& head, const Outgoing& outgoing) {
  if (outgoing.credential != nullptr || head.find("range") || !may_leave("accept-encoding", outgoing))
    return "identity";
  std::vector<std::string_view> codings = head.items("accept-encoding");
  std::erase_if(codings, [](std::string_view item) {
    return http::coding_named(base::trim(base::take_until(item, ';'))) == http::Coding::other;
  });
  return codings.empty() ? "identity" : base::join(codings, ", ");
}

}  // namespace

void append_request_head(std::string& out, const http::RequestHead& head, const Outgoing& outgoing) {
  const policy::Request& request = outgoing.request;
  out.append(request.method).append(1, ' ').append(request.url.target).append(" HTTP/1.1\r\n");
  append_field(out, "Host", request.url.host_field());

  const bool narrows_codings = outgoing.credential != nullptr || outgoing.counts_decoded_bytes;
  std::string respelt;
  for (const http::Field& field : head.fields()) {
    std::string_view name = field.key;
    if (name.find('_') != std::string_view::npos) name = respelt = policy::canonical_header_name(name);
    if (is_per_hop(head, field, name) || (narrows_codings && name == "accept-encoding")) continue;
    if (outgoing.counts_decoded_bytes && name == "sec-websocket-extensions") continue;
    // A client waits for the answer to this one value, so no list of headers has to name it.
    const bool waits = field.key == "expect" && field.value == "100-continue" && !outgoing.dropped_body;
    if (waits || may_leave(name, outgoing)) append_field(out, field.name, field.value);
  }
  if (narrows_codings) append_field(out, "Accept-Encoding", countable_codings(head, outgoing));
  if (outgoing.credential != nullptr) outgoing.credential->append_field_to(out);
  if (request.kind == policy::Request::Kind::websocket)
    out += "Connection: Upgrade\r\nUpgrade: websocket\r\n";
  http::append_framing_field(out, outgoing.framing);
  out += "\r\n";
}

void append_response_fields(std::string& out, const http::ResponseHead& head, const Incoming& incoming) {
  out.append("HTTP/1.1 ")
      .append(std::to_string(head.status()))
      .append(1, ' ')
      .append(head.reason())
      .append("\r\n");
  for (const http::Field& field : head.fields()) {
    const std::string_view name = field.key;
    // An origin may not speak for the proxy, or point the client to a way round it.
    if (is_per_hop(head, field, name) || name.starts_with("proxy-") || name.starts_with("sallyport-") ||
        name == "alt-svc")
      continue;
    if (incoming.drop_cookies && name.starts_with("set-cookie")) continue;
    // Python's urllib takes URI for Location.
    if (incoming.drop_location && (name == "location" || name == "uri")) continue;
    if (incoming.drop_content_fields && name.starts_with("content-")) continue;
    append_field(out, field.name, field.value);
  }
}

bool content_type_allowed(const http::ResponseHead& head, const std::vector<std::string>& patterns) {
  bool typed = false;
  for (std::string_view item : head.items("content-type")) {
    const std::string type = base::to_lower(base::trim(base::take_until(item, ';')));
    if (type.find('/') == std::string::npos) continue;  // The rest of a quoted parameter.
    if (!matches_any(patterns, type)) return false;
    typed = true;
  }
  return typed || matches_any(patterns, "application/octet-stream");
}

bool authenticates_connection(const http::RequestHead& head) {
  return std::ranges::any_of(head.fields(), [](const http::Field& field) {
    return field.key == "authorization" && (base::starts_with_ignoring_case(field.value, "NTLM") ||
                                            base::starts_with_ignoring_case(field.value, "Negotiate"));
  });
}

}  // namespace sallyport::proxy
