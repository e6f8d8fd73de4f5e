#include "base/log.hpp"

#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>

#include "base/file.hpp"

namespace sallyport::base::log {
namespace {

constexpr std::size_t queued_lines = 4096;
constexpr auto flush_time = std::chrono::milliseconds(500);

/// spdlog's own sink for standard error would hold stdio's lock while it is stalled, and counts nothing.
class CountingSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  std::uint64_t failed_lines() const { return failed_; }

  /// Waits until `is_enough` accepts the number of lines that have been taken from the queue.
  void wait(const std::function<bool(std::uint64_t)>& is_enough) {
    std::unique_lock lock(progress_mutex_);
    progress_.wait_for(lock, flush_time, [&] { return is_enough(handled_); });
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    if (!write_all(STDERR_FILENO, {line.data(), line.size()})) ++failed_;
    const std::scoped_lock lock(progress_mutex_);
    ++handled_;
    progress_.notify_all();
  }
  void flush_() override {}

  std::atomic<std::uint64_t> failed_ = 0;
  std::mutex progress_mutex_;
  std::condition_variable progress_;
  std::uint64_t handled_ = 0;
};

/// The thread starts with every signal blocked, so that it takes none that the program waits for elsewhere.
std::shared_ptr<spdlog::details::thread_pool> start_writer() {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  auto writer = std::make_shared<spdlog::details::thread_pool>(queued_lines, 1);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return writer;
}

struct Log {
  Log() {
    logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    std::atexit(flush);
  }

  std::shared_ptr<CountingSink> sink = std::make_shared<CountingSink>();
  std::shared_ptr<spdlog::details::thread_pool> writer = start_writer();
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::async_logger>(
      "sallyport", sink, writer, spdlog::async_overflow_policy::overrun_oldest);
  std::atomic<std::uint64_t> submitted = 0;
};

/// Never destroyed, because that would join a writer which may be stalled.
Log& the_log() {
  static Log* const instance = new Log;
  return *instance;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  Log& log = the_log();
  if (!log.logger->should_log(level)) return;
  ++log.submitted;
  log.logger->log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

void info(std::string_view message) {
  write(spdlog::level::info, message);
}

void warning(std::string_view message) {
  write(spdlog::level::warn, message);
}

void error(std::string_view message) {
  write(spdlog::level::err, message);
}

void be_quiet() {
  the_log().logger->set_level(spdlog::level::warn);
}

std::uint64_t dropped_lines() {
  return the_log().writer->overrun_counter() + the_log().sink->failed_lines();
}

void flush() {
  Log& log = the_log();
  const std::uint64_t submitted = log.submitted;
  log.sink->wait([&](std::uint64_t handled) { return handled + log.writer->overrun_counter() >= submitted; });
}

}  // namespace sallyport::base::log
