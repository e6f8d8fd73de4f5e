#pragma once

#include <string>
#include <string_view>

#include "proxy/http/head.hpp"

namespace sallyport::proxy::http2 {

/// The fields of a HEADERS frame, spelt as an HTTP/1.1 head. One parser then reads the heads of both
/// versions, so HTTP/2 cannot say anything that would be refused in HTTP/1.
class ReceivedHead {
 public:
  /// False for a field that would not stay one line.
  [[nodiscard]] bool add(std::string_view name, std::string_view value);

  bool empty() const { return bytes_ == 0; }
  /// Of all fields so far, with those that were not kept.
  std::size_t bytes() const { return bytes_; }
  bool too_large() const { return bytes_ > http::max_head_bytes || count_ > http::max_fields; }
  bool is_interim() const { return status_.starts_with('1'); }

  /// `has_body`: the stream goes on after this frame.
  std::string as_request(bool has_body) const;
  std::string as_response(bool has_body) const;
  const std::string& as_trailers() const { return lines_; }

 private:
  std::string method_;
  std::string authority_;
  /// Empty for http and https, where the tunnel decides.
  std::string other_scheme_;
  std::string path_;
  std::string status_;
  /// Clients send each cookie as a field of its own, and HTTP/1 has them in one.
  std::string cookies_;
  std::string lines_;
  std::size_t bytes_ = 0;
  std::size_t count_ = 0;
  bool has_length_ = false;
};

}  // namespace sallyport::proxy::http2
