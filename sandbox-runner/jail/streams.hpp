#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "sandbox-runner/init/wire.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

/// Takes a piece of a job's output, on the thread that runs the job. It may block: limits are still enforced.
/// After it returns false, the job's writes fail with EPIPE.
using Sink = std::function<bool(std::string_view)>;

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

/// Carries a job's standard streams through pipes. The job never holds a descriptor of the caller's: a
/// terminal could be typed into, a file reopened for writing, a socket or folder used as a way out.
class StreamRelay {
 public:
  StreamRelay(const Streams& streams, uid_t uid, gid_t gid);

  std::array<int, 3> job_ends() const;
  void close_job_ends();

  /// Relays until `ended` is readable and the output is drained. Returns false as soon as the job has written
  /// more than `max_bytes`, of which exactly `max_bytes` were passed on.
  bool run(int ended, std::uint64_t max_bytes);
  std::uint64_t bytes() const { return bytes_; }

 private:
  bool pass_output(base::Fd& pipe, const Sink& sink, std::uint64_t max_bytes);
  void read_input();
  void write_input();
  void give_back_input() const;

  const Streams& streams_;
  FdPair input_;
  FdPair output_;
  FdPair errors_;
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::string pending_input_;
  std::uint64_t bytes_ = 0;
};

}  // namespace sallyport::runner
