#include "proxy/io/connection.hpp"

#include <array>

namespace sallyport::proxy {

bool Connection::fill() {
  if (input_over()) return false;
  thread_local std::array<char, 64 * 1024> scratch;
  const Io read = transport_->read(scratch);
  if (read.status == Io::blocked) return false;
  // A write that failed has taken the socket's error with it, and reads then see an ordinary end.
  input_status_ = read.status == Io::ended && output_failed_ ? Io::failed : read.status;
  input_.erase(0, std::exchange(consumed_, 0));
  input_.append(scratch.data(), read.bytes);
  return true;
}

bool Connection::flush() {
  bool moved = false;
  while (written_ < output_.size() && !output_failed_) {
    const Io write = transport_->write(std::string_view(output_).substr(written_));
    if (write.status == Io::blocked) return moved;
    moved = true;
    written_ += static_cast<std::uint32_t>(write.bytes);
    output_failed_ = write.status != Io::done;
  }
  output_.clear();
  written_ = 0;
  return moved;
}

void Connection::shrink(std::size_t keep) {
  if (input().empty()) input_.erase(0, std::exchange(consumed_, 0));
  for (std::string* buffer : {&input_, &output_}) {
    if (buffer->empty() && buffer->capacity() > keep) buffer->shrink_to_fit();
  }
}

}  // namespace sallyport::proxy
