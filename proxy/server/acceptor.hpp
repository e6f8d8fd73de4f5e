#pragma once

#include <functional>

#include "base/ip.hpp"
#include "proxy/io/loop.hpp"
#include "proxy/io/task.hpp"

namespace sallyport::proxy {

struct Listener {
  base::Fd socket;
  /// With the port that the kernel chose, if 0 was asked for.
  base::Endpoint endpoint;
};

base::Result<Listener> listen_on(const base::Endpoint& endpoint);
/// Checks that a descriptor from another process is a listening TCP socket, and prepares it as one of our
/// own.
base::Status adopt_listener(int fd);

/// Accepts connections until it is destroyed.
class Acceptor {
 public:
  /// `last_descriptor` is set when the process had none left and a spare one was given up for this
  /// connection.
  using Handler = std::function<void(base::Fd socket, const base::Endpoint& from, bool last_descriptor)>;

  Acceptor(Loop& loop, base::Fd listener, Handler handler);

  /// Takes the connections that are queued already, which closing would reset.
  void sweep();

 private:
  enum class Step { accepted, empty, stuck };

  Step accept_one();
  Task<bool> run();

  Handler handler_;
  Waiter waiter_;
  Watch watch_;
  base::Fd spare_;
  Task<bool> task_;
};

}  // namespace sallyport::proxy
