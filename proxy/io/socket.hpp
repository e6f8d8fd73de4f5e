#pragma once

#include <chrono>
#include <memory>

#include "base/fd.hpp"
#include "base/ip.hpp"
#include "proxy/io/tenant.hpp"
#include "proxy/io/transport.hpp"
#include "proxy/io/wakeable.hpp"

namespace boost::asio {
class io_context;
}

namespace sallyport::proxy {

/// Turns Nagle's algorithm off. Accepted sockets inherit that from their listener.
bool set_no_delay(int fd);

/// A non-blocking Asio socket, which wakes someone when an operation that was blocked can go on.
class Socket final : public Transport {
 public:
  Socket(boost::asio::io_context& context, base::Fd fd, Wakeable& target);
  ~Socket() override;
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  Io read(std::span<char> space) override;
  Io write(std::string_view bytes) override;
  Io finish_writing() override;
  Socket& socket() override { return *this; }

  /// Moves bytes between the socket and a pipe inside the kernel. The pipe has to be empty to be read into.
  /// `splice_to` is `blocked` or `ended` at an urgent byte too, and asks for no wake-up: `read` has to go on.
  Io splice_to(int pipe, std::size_t most);
  Io splice_from(int pipe, std::size_t count);

  /// Starts to connect, or goes on with it. Returns 0, the cause of a failure, or `EINPROGRESS` with a
  /// wake-up to come.
  int connect(const base::Endpoint& endpoint);

  /// False, with a wake-up to come, if a read would surely block. It saves the system call that would find
  /// out.
  bool may_have_input() const;
  /// Asks the kernel whether bytes, an end or an error are waiting. If not, a wake-up is to come.
  bool has_input();
  /// Whether any byte has been read.
  bool has_spoken() const;
  /// Whether some written bytes have not been acknowledged yet.
  bool has_output() const;

  /// Call it while bytes may be piling up: before a read, and when they cannot be passed on. It takes one of
  /// the tenant's large buffers until the socket is read empty, or else makes the kernel buffer little.
  void hold_back(const Tenant& tenant);
  /// Acknowledges what has arrived. A peer with Nagle's algorithm on sends no more until then.
  void acknowledge_now() const;
  /// Makes the socket fail when written bytes stay unacknowledged for this long.
  void set_delivery_timeout(std::chrono::milliseconds time) const;
  /// Makes closing send a reset, so that the peer cannot take what it got for everything.
  void reset_on_close() const;

  /// Asio reports a socket that has once waited for room as writable at every later wait for input. This ends
  /// that, for a socket that is going to be kept.
  void renew();
  void set_target(Wakeable& target);

 private:
  struct State;

  void await_input();
  void await_room();
  void note_read_empty();
  void note_written(std::size_t bytes);

  /// Shared with Asio's handlers, which may run after this is gone.
  std::shared_ptr<State> state_;
};

}  // namespace sallyport::proxy
