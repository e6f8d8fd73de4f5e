#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/http/head.hpp"

struct z_stream_s;

namespace sallyport::proxy::http {

enum class Coding { identity, gzip, deflate, other };

Coding coding_named(std::string_view name);
/// From Content-Encoding. More than one layer is `other`.
Coding coding_of(const Head& head);

/// Expands a gzip or deflate body that arrives in any pieces, in constant memory and a block at a time.
/// As in clients, every member of a gzip body is expanded, and other bytes after the end are ignored.
class Inflater {
 public:
  explicit Inflater(Coding coding);
  ~Inflater();

  /// Advances `input` and returns the next block, which may be empty; or nothing if the body is corrupt.
  std::optional<std::string_view> step(std::string_view& input);
  /// Whether a step could give more with no more input.
  bool has_output() const { return has_output_; }
  /// Whether the input so far is a whole stream.
  bool complete() const;

 private:
  enum class State { before_start, in_member, after_member, past_end };

  /// False while there are too few bytes to tell the two kinds of "deflate" apart.
  bool start(std::string_view& input);
  void find_next_member(std::string_view& input);
  std::optional<std::string_view> inflate_block(std::string_view& input);

  Coding coding_;
  State state_ = State::before_start;
  std::optional<char> first_byte_;
  std::unique_ptr<z_stream_s> stream_;
  std::array<char, 16384> block_;
  bool had_member_ = false;
  bool has_output_ = false;
};

}  // namespace sallyport::proxy::http
