#pragma once

#include <stop_token>
#include <thread>

namespace sallyport::runner::commands {

/// Turns SIGINT and SIGTERM into stop tokens. A process makes only one.
class StopSignals {
 public:
  StopSignals();

  std::stop_token first() const { return first_.get_token(); }
  std::stop_token second() const { return second_.get_token(); }

 private:
  std::stop_source first_;
  std::stop_source second_;
  std::jthread watcher_;
};

}  // namespace sallyport::runner::commands
