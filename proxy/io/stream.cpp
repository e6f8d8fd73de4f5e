#include "proxy/io/stream.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

namespace sallyport::proxy {

bool Socket::may_have_input() {
  if (std::exchange(drained_, false)) watch_.expect(Watch::readable);
  return !watch_.expecting(Watch::readable);
}

void Socket::await_input() {
  drained_ = false;
  watch_.expect(Watch::readable);
}

Io Socket::after_read(long count, std::size_t wanted) {
  if (count > 0) {
    spoken_ = true;
    drained_ = static_cast<std::size_t>(count) < wanted;
    return {Io::done, static_cast<std::size_t>(count)};
  }
  if (count == 0) return {Io::ended};
  if (errno != EAGAIN) return {Io::failed};
  watch_.expect(Watch::readable);
  return {Io::blocked};
}

Io Socket::after_write(long count) {
  if (count >= 0) return {Io::done, static_cast<std::size_t>(count)};
  if (errno != EAGAIN) return {Io::failed};
  watch_.expect(Watch::writable);
  return {Io::blocked};
}

Io Socket::read(std::span<char> space) {
  if (!may_have_input()) return {Io::blocked};
  return after_read(::recv(watch_.fd(), space.data(), space.size(), 0), space.size());
}

Io Socket::write(std::string_view bytes) {
  if (watch_.expecting(Watch::writable)) return {Io::blocked};
  return after_write(::send(watch_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

Io Socket::splice_to(int pipe, std::size_t most) {
  return after_read(::splice(watch_.fd(), nullptr, pipe, nullptr, most, SPLICE_F_NONBLOCK), most);
}

Io Socket::splice_from(int pipe, std::size_t count) {
  if (watch_.expecting(Watch::writable)) return {Io::blocked};
  return after_write(::splice(pipe, nullptr, watch_.fd(), nullptr, count, SPLICE_F_NONBLOCK));
}

Io Socket::finish_writing() {
  return {::shutdown(watch_.fd(), SHUT_WR) == 0 ? Io::done : Io::failed};
}

bool Socket::has_input() const {
  char byte = 0;
  return ::recv(watch_.fd(), &byte, 1, MSG_PEEK) >= 0 || errno != EAGAIN;
}

bool Socket::has_output() const {
  int bytes = 0;
  return ::ioctl(watch_.fd(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void Socket::reset_on_close() const {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(watch_.fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace sallyport::proxy
