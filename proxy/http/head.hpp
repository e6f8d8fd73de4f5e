#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "base/text.hpp"

/// HTTP/1 heads, without I/O. Whatever two implementations could read differently is refused.
namespace sallyport::proxy::http {

constexpr std::size_t max_head_bytes = 64 * 1024;
constexpr std::size_t max_fields = 500;

/// Finds the end of a head in input that grows between calls, looking at each byte once.
class HeadScanner {
 public:
  enum class Status { incomplete, complete, too_large, not_http };

  Status scan(std::string_view input);
  /// The head's length, with any empty lines before it.
  std::size_t size() const { return scanned_; }
  /// Whether there has been more than empty lines.
  bool started() const { return started_; }

 private:
  std::size_t scanned_ = 0;
  bool started_ = false;
};

struct Field {
  /// The name in lower case.
  std::string_view key;
  std::string_view name;
  std::string_view value;
};

/// How the end of a body is known.
struct Framing {
  enum Kind { none, length, chunked, until_close };

  Kind kind = none;
  std::uint64_t bytes = 0;

  bool has_content() const { return kind != none && (kind != length || bytes > 0); }
};

/// What requests and responses share. The views point into the head's own copy of its text.
class Head {
 public:
  Head() = default;
  Head(const Head&) = delete;
  Head& operator=(const Head&) = delete;

  const std::vector<Field>& fields() const { return fields_; }
  /// The first field with this lower-case name.
  std::optional<std::string_view> find(std::string_view key) const;
  std::size_t count(std::string_view key) const;
  /// The items of the comma-separated lists in all fields with this name.
  std::vector<std::string_view> items(std::string_view key) const;
  /// Whether Connection lists `option`, which also marks the field of that name as hop-by-hop.
  bool has_connection_option(std::string_view option) const;

  bool is_http_1_1() const { return http_1_1_; }
  bool keeps_alive() const { return keeps_alive_; }
  const Framing& framing() const { return framing_; }
  /// The text, for overwriting a secret in place.
  std::span<char> text() { return {text_.data(), text_.size() / 2}; }

 protected:
  /// Stores the head and reads its fields. `lenient` accepts what only origins may get away with.
  base::Status read(std::string_view head, bool lenient);
  base::Status read_version(std::string_view version);
  /// From Content-Length and Transfer-Encoding; `none` if there is neither.
  base::Status read_framing(bool lenient);

  std::string_view start_line_;
  Framing framing_;
  bool keeps_alive_ = false;

 private:
  /// False if the line has no valid name.
  bool add_field(std::string_view line, bool lenient);

  /// The head, then a lower-case copy of it.
  std::string text_;
  std::vector<Field> fields_;
  std::vector<std::string_view> connection_options_;
  bool http_1_1_ = true;
};

class RequestHead : public Head {
 public:
  /// `head` is what a HeadScanner found.
  base::Status parse(std::string_view head);

  std::string_view method() const { return method_; }
  std::string_view target() const { return target_; }
  bool asks_for_websocket() const;
  /// Whether it is an OPTIONS for the server as a whole, and not for one of its resources.
  bool is_for_whole_server() const;
  bool takes_trailers() const;

 private:
  std::string_view method_;
  std::string_view target_;
};

class ResponseHead : public Head {
 public:
  base::Status parse(std::string_view head, std::string_view request_method);

  int status() const { return status_; }
  std::string_view reason() const { return reason_; }
  /// The length that a response without a body reports for the body that it leaves out.
  std::optional<std::uint64_t> omitted_length() const { return omitted_length_; }
  /// For HTTP/2, where a response can end with its head whatever its fields say.
  void set_empty() {
    if (framing_.kind != Framing::none) framing_ = {Framing::length, 0};
  }

 private:
  int status_ = 0;
  std::string_view reason_;
  std::optional<std::uint64_t> omitted_length_;
};

class Trailers : public Head {
 public:
  /// `lines` are fields, each with its line end.
  base::Status parse(std::string_view lines);
};

}  // namespace sallyport::proxy::http
