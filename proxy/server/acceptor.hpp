#pragma once

#include <functional>
#include <memory>

#include "base/fd.hpp"
#include "base/ip.hpp"

namespace boost::asio {
class io_context;
}

namespace sallyport::proxy {

/// Accepts connections until it is destroyed, on the thread of its event loop.
class Acceptor {
 public:
  /// `last_descriptor` is set when the process had none left and a spare one was given up for this
  /// connection.
  using Handler = std::function<void(base::Fd socket, const base::Endpoint& from, bool last_descriptor)>;

  Acceptor(boost::asio::io_context& context, base::Fd listener, Handler handler);
  ~Acceptor();
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

  /// Takes the connections that are queued already, which closing would reset.
  void sweep();

 private:
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace sallyport::proxy
