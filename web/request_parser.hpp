#pragma once

#include <memory>

#include "web/message.hpp"

namespace sallyport::web {

/// Parses one request, with no I/O. Beast does the work; this adds the checks and limits that it lacks.
/// Each function removes from `input` what it has used.
class RequestParser {
 public:
  /// Also the most that a request's chunk extensions, or its trailers, may have.
  static constexpr std::size_t max_head_bytes = 16 * 1024;

  enum class Progress { need_more, done, malformed };

  RequestParser();
  ~RequestParser();

  Progress parse_head(std::string& input);
  /// Once `parse_head` is done.
  const RequestHead& head() const { return head_; }

  /// Appends to `body` all of it that `input` holds. Trailers are dropped.
  Progress parse_body(std::string& input, std::string& body);
  /// Whether the next byte belongs to the next request.
  bool is_done() const;

 private:
  struct Beast;

  std::unique_ptr<Beast> beast_;
  RequestHead head_;
};

/// "Not Found" for 404.
std::string_view reason_phrase(int status);

}  // namespace sallyport::web
