#include "proxy/io/stream.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

namespace sallyport::proxy {
namespace {

constexpr unsigned reads_per_turn = 32;

}  // namespace

Io Socket::after_read(long count, std::size_t wanted) {
  if (count > 0) {
    spoken_ = true;
    // A short read has taken all there is, which saves the call that would say so.
    if (static_cast<std::size_t>(count) < wanted && !watch_.interrupted_input())
      watch_.expect(Watch::readable);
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
  // OpenSSL reads for as long as a peer keeps sending records with no content, such as key updates.
  if (++reads_ % reads_per_turn == 0) watch_.put_off_input();
  return after_read(::recv(watch_.fd(), space.data(), space.size(), 0), space.size());
}

Io Socket::write(std::string_view bytes) {
  if (watch_.expecting(Watch::writable)) return {Io::blocked};
  return after_write(::send(watch_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

Io Socket::splice_to(int pipe, std::size_t most) {
  // A short splice says nothing, since it may be the pipe that is full.
  return after_read(::splice(watch_.fd(), nullptr, pipe, nullptr, most, SPLICE_F_NONBLOCK), 0);
}

Io Socket::splice_from(int pipe, std::size_t count) {
  if (watch_.expecting(Watch::writable)) return {Io::blocked};
  return after_write(::splice(pipe, nullptr, watch_.fd(), nullptr, count, SPLICE_F_NONBLOCK));
}

Io Socket::finish_writing() {
  return {::shutdown(watch_.fd(), SHUT_WR) == 0 ? Io::done : Io::failed};
}

bool Socket::has_input() {
  char byte = 0;
  return after_read(::recv(watch_.fd(), &byte, 1, MSG_PEEK), 0).status != Io::blocked;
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
