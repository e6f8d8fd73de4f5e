#include "proxy/http2/received_head.hpp"

#include <ostream>  // Beast needs it, and does not include it.

#include <boost/beast/http/status.hpp>

#include "proxy/http/serialise.hpp"

namespace sallyport::proxy::http2 {
namespace {

using namespace std::string_view_literals;

bool has_line_end(std::string_view text) {
  return text.find('\n') != std::string_view::npos || text.find('\r') != std::string_view::npos;
}

}  // namespace

bool ReceivedHead::add(std::string_view name, std::string_view value) {
  bytes_ += name.size() + value.size() + 4;
  if (has_line_end(name) || has_line_end(value)) return false;
  if (too_large()) return true;

  if (name == ":method") {
    method_ = value;
  } else if (name == ":authority") {
    authority_ = value;
  } else if (name == ":path") {
    path_ = value;
  } else if (name == ":scheme") {
    if (value != "https" && value != "http") other_scheme_ = value;
  } else if (name == ":status") {
    status_ = value;
  } else if (name == "cookie" && !method_.empty()) {
    cookies_.append(cookies_.empty() ? "" : "; ").append(value);
  } else if (!name.starts_with(':') && !(name == "host" && value == authority_)) {
    has_length_ |= name == "content-length";
    ++count_;
    http::append_field(lines_, name, value);
  }
  return true;
}

std::string ReceivedHead::as_request(bool has_body) const {
  std::string text;
  text.reserve(bytes_ + 64);
  text.append(method_).append(" ");
  if (!other_scheme_.empty()) text.append(other_scheme_).append("://").append(authority_);
  // A CONNECT has no path.
  text.append(path_.empty() ? authority_ : path_).append(" HTTP/1.1\r\n");
  if (!authority_.empty()) http::append_field(text, "host", authority_);
  text += lines_;
  if (!cookies_.empty()) http::append_field(text, "cookie", cookies_);
  if (has_body && !has_length_) http::append_framing_field(text, {http::Framing::chunked});
  return text += "\r\n";
}

std::string ReceivedHead::as_response(bool has_body) const {
  // HTTP/2 has no reason phrase, and HTTP/1 clients show one in their errors.
  namespace beast = boost::beast::http;
  const auto code = static_cast<unsigned>(base::parse_unsigned(status_).value_or(0));
  const beast::status known = beast::int_to_status(code);
  const std::string_view reason = known == beast::status::unknown ? "" : beast::obsolete_reason(known);

  std::string text;
  text.reserve(bytes_ + 64);
  base::append(text, "HTTP/1.1 "sv, std::string_view(status_), " "sv, reason, "\r\n"sv,
               std::string_view(lines_));
  if (has_body && !has_length_) http::append_framing_field(text, {http::Framing::chunked});
  return text += "\r\n";
}

}  // namespace sallyport::proxy::http2
