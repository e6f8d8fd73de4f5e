#include "proxy/telemetry/audit_log.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "base/fd.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace sallyport::proxy {
namespace {

namespace log = base::log;

constexpr std::size_t max_queued_bytes = 16 << 20;
constexpr auto time_to_drain = std::chrono::seconds(3);

std::uint64_t count_lines(std::string_view text) {
  return std::ranges::count(text, '\n');
}

base::Result<base::Fd> open_sink(const std::string& path) {
  base::Fd file(path == "-"
                    ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                    : ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0640));
  if (!file) return base::system_error("cannot open the audit log " + base::printable(path));
  return file;
}

/// spdlog's own sinks do not say how much of a failed write got through, which counting lost lines needs.
class CountingSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  base::Fd file;
  std::atomic<std::uint64_t> lost = 0;
  std::atomic<bool> failing = false;

  /// Tries the last lost line again. With --audit-required no new line may come to show that the sink is
  /// back.
  void retry() {
    std::string_view line = last_lost_;
    if (failing) note(write_lines(line));
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string_view batch(message.payload.data(), message.payload.size());
    std::string_view rest = batch;
    const bool written = write_lines(rest);
    lost += count_lines(rest);
    if (!written) last_lost_ = batch.substr(batch.rfind('\n', batch.size() - 2) + 1);
    note(written);
  }

  /// Leaves what it could not write in `lines`.
  bool write_lines(std::string_view& lines) {
    // A line that a full disk cut short must not run into the next one.
    std::string_view line_end = mid_line_ ? "\n" : "";
    const bool written = write(line_end) && write(lines);
    if (!written) error_ = base::system_error("audit lines are being lost");
    return written;
  }

  void note(bool written) {
    if (failing.exchange(!written) != written) return;
    written ? log::info("the audit log is being written again") : log::error(error_.message);
  }

  void flush_() override {}

  bool write(std::string_view& text) {
    while (!text.empty()) {
      const ssize_t count = ::write(file.get(), text.data(), text.size());
      if (count > 0) {
        mid_line_ = text[count - 1] != '\n';
        text.remove_prefix(count);
        continue;
      }
      pollfd room{file.get(), POLLOUT, 0};
      if (errno != EAGAIN || ::poll(&room, 1, -1) < 0) return false;
    }
    return true;
  }

  bool mid_line_ = false;
  std::string last_lost_;
  base::Error error_;
};

}  // namespace

class AuditLog::Writer {
 public:
  void run() {
    spdlog::logger logger("audit", sink);
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait_for(lock, std::chrono::seconds(1),
                       [&] { return !queue.empty() || reopening || stopping; });
      if (queue.empty() && stopping) break;
      const bool reopen = std::exchange(reopening, false);
      const std::deque<std::string> batches = std::exchange(queue, {});
      lock.unlock();
      if (reopen) reopen_sink();
      if (batches.empty()) sink->retry();
      for (const std::string& batch : batches) {
        logger.log(spdlog::level::info, spdlog::string_view_t(batch));
        queued_bytes -= batch.size();
      }
      lock.lock();
    }
    stopped = true;
    changed.notify_all();
  }

  std::string path;
  std::shared_ptr<CountingSink> sink = std::make_shared<CountingSink>();
  std::atomic<std::size_t> queued_bytes = 0;
  std::thread thread;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::string> queue;
  bool reopening = false;
  bool stopping = false;
  bool stopped = false;

 private:
  void reopen_sink() {
    auto file = open_sink(path);
    if (!file) return log::error(file.error().message + "; still writing to the old file");
    sink->file = *std::move(file);
  }
};

base::Result<std::unique_ptr<AuditLog>> AuditLog::open(const std::string& path) {
  auto file = open_sink(path);
  if (!file) return file.error();
  auto audit = std::make_unique<AuditLog>();
  const auto writer = audit->writer_ = std::make_shared<Writer>();
  writer->path = path;
  writer->sink->file = *std::move(file);
  writer->thread = std::thread([writer] { writer->run(); });
  return audit;
}

AuditLog::~AuditLog() {
  std::unique_lock lock(writer_->mutex);
  writer_->stopping = true;
  writer_->changed.notify_all();
  const bool drained = writer_->changed.wait_for(lock, time_to_drain, [&] { return writer_->stopped; });
  lock.unlock();
  drained ? writer_->thread.join() : writer_->thread.detach();
  if (!drained) log::error("the audit log is blocked; its last lines are lost");
}

void AuditLog::submit(std::string lines) {
  if (writer_->queued_bytes + lines.size() > max_queued_bytes) {
    writer_->sink->lost += count_lines(lines);
    return;
  }
  writer_->queued_bytes += lines.size();
  {
    const std::lock_guard lock(writer_->mutex);
    writer_->queue.push_back(std::move(lines));
  }
  writer_->changed.notify_all();
}

void AuditLog::reopen() {
  const std::lock_guard lock(writer_->mutex);
  writer_->reopening = true;
  writer_->changed.notify_all();
}

bool AuditLog::healthy() const {
  return !writer_->sink->failing && writer_->queued_bytes < max_queued_bytes / 4;
}

std::uint64_t AuditLog::lost_lines() const {
  return writer_->sink->lost;
}

}  // namespace sallyport::proxy
