#include "proxy/http2/header_block.hpp"

namespace sallyport::proxy::http2 {

using http::Framing;

HeaderBlock::HeaderBlock(const http::OutgoingRequest& request) {
  add(":method", request.method);
  add(":scheme", "https");
  add(":authority", request.authority);
  add(":path", request.target);
  add(request.fields);
  if (request.wants_trailers) add("te", "trailers");
  if (request.framing.kind == Framing::length) add("content-length", std::to_string(request.framing.bytes));
}

HeaderBlock::HeaderBlock(const http::OutgoingResponse& response) {
  add(":status", std::to_string(response.status));
  add(response.fields);
  const std::uint64_t length = response.omitted_length.value_or(response.framing.bytes);
  if (length > 0 || response.omitted_length) add("content-length", std::to_string(length));
}

HeaderBlock::HeaderBlock(const http::FieldList& trailers) {
  add(trailers);
}

void HeaderBlock::add(std::string_view name, std::string_view value, bool secret) {
  if (fields_.empty()) {
    fields_.reserve(16);
    text_.reserve(512);
  }
  // nghttp2 puts the name in lower case.
  base::append(text_, name, value);
  fields_.push_back({name.size(), value.size(), secret});
}

void HeaderBlock::add(const http::FieldList& fields) {
  for (const http::FieldList::Entry& field : fields) {
    // An HTTP/1 origin may send control characters, for which an HTTP/2 client would refuse the whole stream.
    const auto* const value = reinterpret_cast<const std::uint8_t*>(field.value.data());
    if (nghttp2_check_header_value(value, field.value.size()) != 0)
      add(field.name, field.value, field.secret);
  }
}

std::vector<nghttp2_nv> HeaderBlock::pairs() {
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(fields_.size());
  auto* next = reinterpret_cast<std::uint8_t*>(text_.data());
  for (const Sizes& field : fields_) {
    const std::uint8_t flags = field.secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
    pairs.push_back({next, next + field.name, field.name, field.value, flags});
    next += field.name + field.value;
  }
  return pairs;
}

}  // namespace sallyport::proxy::http2
