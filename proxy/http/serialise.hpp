#pragma once

#include <string>

#include "proxy/http/message.hpp"

/// Writing HTTP/1.1.
namespace sallyport::proxy::http {

inline void append_field(std::string& out, std::string_view name, std::string_view value) {
  using namespace std::string_view_literals;
  base::append(out, name, ": "sv, value, "\r\n"sv);
}

/// Appends the Content-Length or Transfer-Encoding field that announces a framing.
void append_framing_field(std::string& out, const Framing& framing);

/// `authorization` is the value of Proxy-Authorization, or empty.
std::string connect_request(std::string_view target, std::string_view authorization);

void append_request_head(std::string& out, const OutgoingRequest& request);
/// `kind` is how the body will be framed. `connection` is the value of that field, or empty for none.
void append_response_head(std::string& out, const OutgoingResponse& response, Framing::Kind kind,
                          std::string_view connection);

void append_content(std::string& out, Framing::Kind kind, std::string_view content);
/// Only chunks can carry trailers.
void append_end(std::string& out, Framing::Kind kind, const FieldList& trailers = {});

}  // namespace sallyport::proxy::http
