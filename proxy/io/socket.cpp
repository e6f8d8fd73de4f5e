#include "proxy/io/socket.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <boost/asio/ip/tcp.hpp>

#include "proxy/io/awaitable.hpp"

namespace sallyport::proxy {
namespace {

using boost::system::error_code;
using AsioSocket = asio::basic_stream_socket<asio::ip::tcp, Executor>;

constexpr unsigned reads_per_turn = 32;
/// What may wait in the kernel for a peer that does not read. Bytes in flight do not count, so it does not
/// slow a distant peer.
constexpr int most_unsent_bytes = 256 * 1024;
/// The kernel doubles it, for its own bookkeeping.
constexpr int small_receive_buffer = 128 * 1024;

template <typename Value>
bool set_option(int fd, int level, int name, Value value) {
  return ::setsockopt(fd, level, name, &value, sizeof value) == 0;
}

}  // namespace

bool set_no_delay(int fd) {
  return set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

// NOLINTBEGIN(bugprone-unused-return-value): Asio returns the error code that it has also stored.

struct Socket::State {
  State(asio::io_context& context, Wakeable& first_target) : socket(context), target(&first_target) {}

  /// If the kernel is out of room, every operation fails, as on a broken socket.
  void adopt(base::Fd descriptor) {
    error_code error;
    socket.assign(asio::ip::tcp::v6(), descriptor.get(), error);
    if (error) return;
    descriptor.release();
    socket.non_blocking(true, error);
  }

  int fd() { return socket.native_handle(); }
  void wake() const {
    if (target != nullptr) target->wake();
  }

  AsioSocket socket;
  /// Null once the Socket is gone.
  Wakeable* target;
  Permit large_buffer;
  /// Up to `most_unsent_bytes`.
  std::uint32_t written = 0;
  bool has_awaited_room = false;
  bool small_buffer = false;
  bool awaiting_input = false;
  bool awaiting_room = false;
  bool spoken = false;
  std::uint8_t reads = 0;
};

Socket::Socket(asio::io_context& context, base::Fd fd, Wakeable& target)
    : state_(std::make_shared<State>(context, target)) {
  state_->adopt(std::move(fd));
}

Socket::~Socket() {
  state_->target = nullptr;
  error_code ignored;
  state_->socket.close(ignored);
}

void Socket::renew() {
  if (!std::exchange(state_->has_awaited_room, false)) return;
  // This ends the waits, whose handlers wake the target to wait again.
  error_code ignored;
  state_->adopt(base::Fd(state_->socket.release(ignored)));
}

// NOLINTEND(bugprone-unused-return-value)

void Socket::await_input() {
  if (std::exchange(state_->awaiting_input, true)) return;
  state_->socket.async_wait(AsioSocket::wait_read, [state = state_](error_code) {
    state->awaiting_input = false;
    state->wake();
  });
}

void Socket::await_room() {
  if (std::exchange(state_->awaiting_room, true)) return;
  state_->has_awaited_room = true;
  state_->socket.async_wait(AsioSocket::wait_write, [state = state_](error_code) {
    state->awaiting_room = false;
    state->wake();
  });
}

void Socket::note_read_empty() {
  await_input();
  state_->large_buffer = {};
}

void Socket::note_written(std::size_t bytes) {
  // Most connections never write enough to be worth the system call.
  if (state_->written == most_unsent_bytes) return;
  state_->written =
      static_cast<std::uint32_t>(std::min<std::size_t>(state_->written + bytes, most_unsent_bytes));
  if (state_->written == most_unsent_bytes)
    set_option(state_->fd(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, most_unsent_bytes);
}

Io Socket::read(std::span<char> space) {
  if (!may_have_input()) {
    state_->large_buffer = {};
    return {Io::blocked};
  }
  error_code error;
  const std::size_t count = state_->socket.read_some(asio::buffer(space.data(), space.size()), error);
  if (error && error != asio::error::would_block) {
    state_->large_buffer = {};
    return {error == asio::error::eof ? Io::ended : Io::failed};
  }
  // A short read has taken all there is, which saves the call that would say so.
  if (count < space.size()) note_read_empty();
  // OpenSSL reads for as long as a peer keeps sending records with no content, such as key updates.
  if (++state_->reads % reads_per_turn == 0) await_input();
  state_->spoken |= count > 0;
  return {error ? Io::blocked : Io::done, count};
}

Io Socket::write(std::string_view bytes) {
  if (state_->awaiting_room) return {Io::blocked};
  error_code error;
  const std::size_t count = state_->socket.write_some(asio::buffer(bytes), error);
  note_written(count);
  if (error != asio::error::would_block) return {error ? Io::failed : Io::done, count};
  await_room();
  return {Io::blocked};
}

Io Socket::finish_writing() {
  return {::shutdown(state_->fd(), SHUT_WR) == 0 ? Io::done : Io::failed};
}

Io Socket::splice_to(int pipe, std::size_t most) {
  const ssize_t moved = ::splice(state_->fd(), nullptr, pipe, nullptr, most, SPLICE_F_NONBLOCK);
  if (moved > 0) {
    // If it was the pipe that was full, the wait ends at once.
    if (static_cast<std::size_t>(moved) < most) note_read_empty();
    return {Io::done, static_cast<std::size_t>(moved)};
  }
  if (moved == 0) return {Io::ended};
  return {errno == EAGAIN ? Io::blocked : Io::failed};
}

Io Socket::splice_from(int pipe, std::size_t count) {
  if (state_->awaiting_room) return {Io::blocked};
  const ssize_t moved = ::splice(pipe, nullptr, state_->fd(), nullptr, count, SPLICE_F_NONBLOCK);
  if (moved >= 0) {
    note_written(moved);
    return {Io::done, static_cast<std::size_t>(moved)};
  }
  if (errno != EAGAIN) return {Io::failed};
  await_room();
  return {Io::blocked};
}

int Socket::connect(const base::Endpoint& endpoint) {
  if (state_->awaiting_room) return EINPROGRESS;
  sockaddr_storage storage{};
  const socklen_t size = endpoint.to_sockaddr(storage);
  const auto attempt = [&] {
    return ::connect(state_->fd(), reinterpret_cast<const sockaddr*>(&storage), size) == 0 ? 0 : errno;
  };
  int code = attempt();
  // An origin on this machine has answered already.
  if (code == EINPROGRESS) code = attempt();
  if (code == 0) await_input();
  if (code != EALREADY) return code;
  await_room();
  return EINPROGRESS;
}

bool Socket::may_have_input() const {
  return !state_->awaiting_input;
}

bool Socket::has_input() {
  char byte = 0;
  if (::recv(state_->fd(), &byte, 1, MSG_PEEK) >= 0 || errno != EAGAIN) return true;
  note_read_empty();
  return false;
}

bool Socket::has_spoken() const {
  return state_->spoken;
}

bool Socket::has_output() const {
  int bytes = 0;
  return ::ioctl(state_->fd(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

void Socket::hold_back(const Tenant& tenant) {
  if (state_->large_buffer) return;
  state_->large_buffer = tenant.take_large_buffer();
  const bool small = !state_->large_buffer;
  if (std::exchange(state_->small_buffer, small) == small) return;
  if (small) {
    set_option(state_->fd(), SOL_SOCKET, SO_RCVBUF, small_receive_buffer);
  } else {
    // Before Linux 5.14 this fails, and the buffer stays small.
    set_option(state_->fd(), SOL_SOCKET, SO_BUF_LOCK, 0);
  }
}

void Socket::acknowledge_now() const {
  set_option(state_->fd(), IPPROTO_TCP, TCP_QUICKACK, 1);
}

void Socket::set_delivery_timeout(std::chrono::milliseconds time) const {
  set_option(state_->fd(), IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<unsigned>(time.count()));
}

void Socket::reset_on_close() const {
  set_option(state_->fd(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

void Socket::set_target(Wakeable& target) {
  state_->large_buffer = {};
  state_->target = &target;
}

}  // namespace sallyport::proxy
