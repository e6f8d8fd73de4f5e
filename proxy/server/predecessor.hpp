#pragma once

#include "proxy/server/listeners.hpp"

namespace sallyport::proxy {

/// The proxy that is running on a control socket, as its successor sees it. Until `retire` it goes on
/// serving, so a successor that fails to start changes nothing.
class Predecessor {
 public:
  /// Empty if none is running there.
  static base::Result<std::optional<Predecessor>> find(const std::string& control_socket);

  base::Result<std::vector<Listener>> ask_for_listeners();
  /// Makes it stop accepting, drain and exit.
  base::Status retire();

 private:
  explicit Predecessor(base::Fd socket) : socket_(std::move(socket)) {}

  base::Fd socket_;
};

}  // namespace sallyport::proxy
