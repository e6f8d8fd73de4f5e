#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "sandbox-runner/api/metrics.hpp"

namespace sallyport::runner {

/// The threads behind `serve`: those that execute jobs in the order of admission, and one for recovery,
/// retention and qualification.
class Workers {
 public:
  Workers(Lifecycle& lifecycle, Metrics& metrics, Log log);
  Workers(const Workers&) = delete;
  /// Cancels what has not ended, and waits until it is disposed of.
  ~Workers();

  /// Returns how many profiles can be admitted, and logs why the others cannot.
  std::size_t qualify_all();
  void enqueue(const std::string& id, std::uint64_t max_running);
  bool is_idle();

 private:
  void work();
  void recover();
  void keep_house(const std::stop_token& stop);
  void count(const std::string& id);

  Lifecycle& lifecycle_;
  Metrics& metrics_;
  const Log log_;
  Cancellation interrupt_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> queue_;
  std::size_t busy_ = 0;
  std::vector<std::jthread> threads_;
  std::jthread housekeeper_;
};

}  // namespace sallyport::runner
