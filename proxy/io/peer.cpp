#include "proxy/io/peer.hpp"

#include <array>

namespace sallyport::proxy {

bool Peer::fill() {
  if (input_over()) return false;
  thread_local std::array<char, 64 * 1024> scratch;
  const Io read = stream_->read(scratch);
  note_read(read.status);
  if (read.status != Io::done) return read.status != Io::blocked;
  input_.erase(0, std::exchange(consumed_, 0));
  input_.append(scratch.data(), read.bytes);
  return true;
}

void Peer::note_read(Io::Status status) {
  // A write that failed has taken the socket's error with it, and reads then see an ordinary end.
  if (status == Io::ended && output_failed_) status = Io::failed;
  if (status != Io::blocked) input_status_ = status;
}

void Peer::consume(std::size_t count) {
  consumed_ += static_cast<std::uint32_t>(count);
  if (consumed_ < input_.size()) return;
  input_.clear();
  consumed_ = 0;
}

bool Peer::flush() {
  bool moved = false;
  while (written_ < output_.size() && !output_failed_) {
    const Io write = stream_->write(std::string_view(output_).substr(written_));
    if (write.status == Io::blocked) return moved;
    moved = true;
    written_ += static_cast<std::uint32_t>(write.bytes);
    output_failed_ = write.status != Io::done;
  }
  output_.clear();
  written_ = 0;
  return moved;
}

Task<bool> Peer::flush_all(Waiter& waiter, TimePoint deadline) {
  for (flush(); !flushed(); flush()) {
    const bool in_time = co_await waiter.wait(deadline);
    if (!in_time) co_return false;
  }
  co_return !output_failed_;
}

void Peer::shrink(std::size_t keep) {
  for (std::string* buffer : {&input_, &output_}) {
    if (buffer->empty() && buffer->capacity() > keep) buffer->shrink_to_fit();
  }
}

}  // namespace sallyport::proxy
