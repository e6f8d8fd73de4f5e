#include "proxy/http/serialise.hpp"

#include <array>
#include <charconv>

namespace sallyport::proxy::http {
namespace {

using namespace std::string_view_literals;

void append_fields(std::string& out, const FieldList& fields) {
  for (const FieldList::Entry& field : fields) append_field(out, field.name, field.value);
}

}  // namespace

void append_framing_field(std::string& out, const Framing& framing) {
  if (framing.kind == Framing::length) append_field(out, "Content-Length", std::to_string(framing.bytes));
  if (framing.kind == Framing::chunked) append_field(out, "Transfer-Encoding", "chunked");
}

std::string connect_request(std::string_view target, std::string_view authorization) {
  OutgoingRequest request{"CONNECT", std::string(target), target};
  if (!authorization.empty()) request.fields.add("Proxy-Authorization", authorization);
  std::string text;
  append_request_head(text, request);
  return text;
}

void append_request_head(std::string& out, const OutgoingRequest& request) {
  base::append(out, request.method, " "sv, request.target, " HTTP/1.1\r\nHost: "sv,
               std::string_view(request.authority), "\r\n"sv);
  append_fields(out, request.fields);
  append_framing_field(out, request.framing);
  out += "\r\n";
}

void append_response_head(std::string& out, const OutgoingResponse& response, Framing::Kind kind,
                          std::string_view connection) {
  const std::string status = std::to_string(response.status);
  base::append(out, "HTTP/1.1 "sv, std::string_view(status), " "sv, response.reason, "\r\n"sv);
  append_fields(out, response.fields);
  append_framing_field(out, response.omitted_length ? Framing{Framing::length, *response.omitted_length}
                                                    : Framing{kind, response.framing.bytes});
  if (!connection.empty()) append_field(out, "Connection", connection);
  out += "\r\n";
}

void append_content(std::string& out, Framing::Kind kind, std::string_view content) {
  if (kind != Framing::chunked) {
    out += content;
  } else if (!content.empty()) {
    std::array<char, 16> digits{};
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), content.size(), 16).ptr);
    out.append("\r\n").append(content).append("\r\n");
  }
}

void append_end(std::string& out, Framing::Kind kind, const FieldList& trailers) {
  if (kind != Framing::chunked) return;
  out += "0\r\n";
  append_fields(out, trailers);
  out += "\r\n";
}

}  // namespace sallyport::proxy::http
