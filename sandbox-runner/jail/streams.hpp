#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::runner {

struct JailedProcess;

/// Takes a piece of a job's output, on the thread that runs the job. It may block: limits are still enforced.
/// After it returns false, the job's writes fail with EPIPE.
using Sink = std::function<bool(std::string_view)>;

/// Gives the next piece of a file, which has to last until the next call. An empty one is the end.
using Source = std::function<base::Result<std::string_view>()>;

/// A sink that appends to `text`, which --log-bytes bounds.
Sink capture_into(std::string& text);

struct Streams {
  /// A descriptor to feed the job from, or -1 for an empty input.
  int input = -1;
  /// An empty sink discards.
  Sink output;
  Sink errors;
  /// Send the job's standard error to `output` too, in the order written.
  bool merged = false;
};

struct Relayed {
  std::uint64_t bytes = 0;
  /// The command wrote more than was allowed, and may still be running.
  bool overflowed = false;
};

/// Carries a command's streams until it has ended and its output is drained, or until it has written more
/// than `max_bytes`, of which exactly `max_bytes` are passed on.
base::Result<Relayed> relay(JailedProcess& process, const Streams& streams, std::uint64_t max_bytes);

}  // namespace sallyport::runner
