#pragma once

#include "sandbox-runner/scheduler/context.hpp"
#include "sandbox-runner/scheduler/wakeup.hpp"

namespace sallyport::runner::jobs {

/// Shows the store's retention clock this reading, and returns it. Call this inside a transaction.
base::Result<RetentionClock> observe_clock(const Context& context, const Instant& now);

/// The time that has certainly been reached.
base::Result<Time> retention_time(const Context& context, const Instant& now);

/// Removes one batch of what is due, and what dead processes had begun to store. Returns how long it is until
/// more is due: zero if there is a backlog.
base::Result<base::Duration> apply_retention(const Context& context);
/// The same, until there is no backlog.
base::Status apply_all_retention(const Context& context);

/// Applies retention whenever something is due, on a thread of its own.
class RetentionWorker {
 public:
  explicit RetentionWorker(const Context& context) : context_(context) {}

  base::Status start();

 private:
  void run(const std::stop_token& stop);

  const Context& context_;
  Wakeup wakeup_;
  std::jthread watcher_;
  std::jthread thread_;
};

}  // namespace sallyport::runner::jobs
