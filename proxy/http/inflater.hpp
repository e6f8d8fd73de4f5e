#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "proxy/http/head.hpp"

struct z_stream_s;

namespace sallyport::proxy::http {

enum class Coding { identity, gzip, deflate, other };

Coding coding_named(std::string_view name);
/// From Content-Encoding. More than one layer is `other`.
Coding coding_of(const Head& head);

/// Expands a gzip or deflate body that arrives in any pieces, in constant memory.
class Inflater {
 public:
  enum class Status { ok, stopped, corrupt };

  explicit Inflater(Coding coding);
  ~Inflater();

  /// Passes the output to `sink`, until that returns false.
  Status feed(std::string_view input, const std::function<bool(std::string_view)>& sink);
  /// Whether the input so far is a whole stream.
  bool complete() const { return at_end_; }

 private:
  Status inflate_all(std::string_view input, const std::function<bool(std::string_view)>& sink);

  Coding coding_;
  /// Held until there are two bytes, which tell the two kinds of "deflate" apart.
  std::string start_;
  std::unique_ptr<z_stream_s> stream_;
  bool at_end_ = false;
};

}  // namespace sallyport::proxy::http
