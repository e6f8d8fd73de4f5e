#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "proxy/io/socket.hpp"

namespace sallyport::proxy {

/// A transport, with what its peer has sent and what is still to go to it.
/// The buffers are only as large as their contents have been, so a slow or idle peer costs next to nothing.
class Connection {
 public:
  explicit Connection(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {}

  /// Reads once. True if bytes arrived, or if the input has just ended or failed.
  bool fill();
  /// The view holds until the next `fill` or `shrink`, even if it is consumed.
  std::string_view input() const { return std::string_view(input_).substr(consumed_); }
  void consume(std::size_t count) { consumed_ += static_cast<std::uint32_t>(count); }
  /// Whether no more input will come, and whether that is due to an error.
  bool input_over() const { return input_status_ != Io::done; }
  bool input_failed() const { return input_status_ == Io::failed; }
  /// Records the failure of a read that went past the buffer.
  void note_failed_read() { input_status_ = Io::failed; }

  /// Append here, then flush.
  std::string& output() { return output_; }
  /// Writes what it can. True if bytes left, or if writing has just failed. After that, output is discarded.
  bool flush();
  bool flushed() const { return output_.empty(); }
  bool output_failed() const { return output_failed_; }
  /// Records the failure of a write that went past the buffer.
  void note_failed_write() { output_failed_ = true; }

  /// Gives back the memory of empty buffers that are larger than `keep`.
  void shrink(std::size_t keep);

  Transport& transport() { return *transport_; }
  Socket& socket() { return transport_->socket(); }
  bool is_plain() { return transport_.get() == &socket(); }

  /// Puts a layer such as TLS on top. `make` gets the transport so far and the input that is not consumed.
  template <typename Make>
  auto& add_layer(Make make) {
    auto layer = make(std::move(transport_), std::string(input()));
    consume(input().size());
    auto& added = *layer;
    transport_ = std::move(layer);
    return added;
  }

 private:
  std::unique_ptr<Transport> transport_;
  std::string input_;
  std::string output_;
  std::uint32_t consumed_ = 0;
  std::uint32_t written_ = 0;
  Io::Status input_status_ = Io::done;
  bool output_failed_ = false;
};

}  // namespace sallyport::proxy
