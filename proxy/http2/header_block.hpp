#pragma once

#include <nghttp2/nghttp2.h>

#include <string>
#include <vector>

#include "proxy/http/message.hpp"

namespace sallyport::proxy::http2 {

/// The fields of a HEADERS frame that is still to be sent.
class HeaderBlock {
 public:
  HeaderBlock() = default;
  explicit HeaderBlock(const http::OutgoingRequest& request);
  explicit HeaderBlock(const http::OutgoingResponse& response);
  explicit HeaderBlock(const http::FieldList& trailers);

  /// Views of this block.
  std::vector<nghttp2_nv> pairs();
  bool empty() const { return fields_.empty(); }
  /// As HTTP/1 would spell it.
  std::size_t bytes() const { return text_.size() + 4 * fields_.size(); }

 private:
  struct Sizes {
    std::size_t name;
    std::size_t value;
    bool secret;
  };

  void add(std::string_view name, std::string_view value, bool secret = false);
  void add(const http::FieldList& fields);

  std::string text_;
  std::vector<Sizes> fields_;
};

}  // namespace sallyport::proxy::http2
