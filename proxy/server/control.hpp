#pragma once

#include <list>

#include "proxy/server/control_messages.hpp"
#include "proxy/server/crew.hpp"

namespace sallyport::proxy {

/// Binds a Unix socket that only our own user can reach. It replaces a dead proxy's, and nothing else.
base::Result<base::Fd> open_control_socket(const std::string& path);

/// Attaches jails for the runners that connect. It lives on the first worker's thread.
class Control {
 public:
  Control(Crew& crew, control::Addresses addresses) : crew_(crew), addresses_(std::move(addresses)) {}
  ~Control();

  void listen(base::Fd socket);
  /// `on_close` runs when the runner has gone and its job's connections are closed.
  void serve(base::Fd socket, std::function<void()> on_close = {});

 private:
  class Runner;

  Crew& crew_;
  control::Addresses addresses_;
  std::unique_ptr<Acceptor> acceptor_;
  std::list<std::shared_ptr<Runner>> runners_;
};

}  // namespace sallyport::proxy
