#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "base/result.hpp"

namespace sallyport::proxy {

/// Writes audit lines on a thread of its own. Whatever the sink does, a worker never waits for it: when the
/// queue is full or a write fails, lines are lost and counted.
class AuditLog {
 public:
  /// "-" is standard output.
  static base::Result<std::unique_ptr<AuditLog>> open(const std::string& path);
  /// Gives the queue a few seconds to drain.
  ~AuditLog();

  /// Takes whole lines.
  void submit(std::string lines);
  /// Opens the path anew before the next write, for log rotation.
  void reopen();

  /// False while writes fail, or the queue is so long that lines could soon be lost.
  bool healthy() const;
  std::uint64_t lost_lines() const;

 private:
  class Writer;

  /// Shared with the thread, which is abandoned at exit if the sink blocks for ever.
  std::shared_ptr<Writer> writer_;
};

}  // namespace sallyport::proxy
