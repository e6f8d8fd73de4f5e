#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "proxy/io/stream.hpp"
#include "proxy/io/task.hpp"

namespace sallyport::proxy {

/// The other end of a connection, with what it has sent and what is still to go to it.
/// The buffers are only as large as their contents have been, so a slow or idle peer costs next to nothing.
class Peer {
 public:
  explicit Peer(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  /// Reads once. True if bytes arrived, or if the input has just ended or failed.
  bool fill();
  std::string_view input() const { return std::string_view(input_).substr(consumed_); }
  void consume(std::size_t count);
  /// Whether no more input will come, and whether that is due to an error.
  bool input_over() const { return input_status_ != Io::done; }
  bool input_failed() const { return input_status_ == Io::failed; }
  /// Records the result of a read that went past the buffer.
  void note_read(Io::Status status);

  /// Append here, then flush.
  std::string& output() { return output_; }
  /// Writes what it can. True if bytes left, or if writing has just failed. After that, output is discarded.
  bool flush();
  bool flushed() const { return output_.empty(); }
  bool output_failed() const { return output_failed_; }
  /// Records the failure of a write that went past the buffer.
  void note_failed_write() { output_failed_ = true; }
  /// Waits until all of the output is written. False if it cannot be.
  Task<bool> flush_all(Waiter& waiter, TimePoint deadline);

  /// Gives back the memory of empty buffers that are larger than `keep`.
  void shrink(std::size_t keep);

  Stream& stream() { return *stream_; }
  Socket& socket() { return stream_->socket(); }
  bool is_plain() { return stream_.get() == &socket(); }

  /// Puts a layer such as TLS on top. `make` gets the stream so far and the input that has not been consumed.
  template <typename Make>
  auto& add_layer(Make make) {
    auto layer = make(std::move(stream_), std::string(input()));
    consume(input().size());
    auto& added = *layer;
    stream_ = std::move(layer);
    return added;
  }

 private:
  std::unique_ptr<Stream> stream_;
  std::string input_;
  std::string output_;
  std::uint32_t consumed_ = 0;
  std::uint32_t written_ = 0;
  Io::Status input_status_ = Io::done;
  bool output_failed_ = false;
};

}  // namespace sallyport::proxy
