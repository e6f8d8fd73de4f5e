#include "web/listener.hpp"

namespace sallyport::web {

base::Result<Listener> listen_on(const base::Endpoint& endpoint) {
  const std::string failure = "cannot listen on " + endpoint.to_string();
  sockaddr_storage storage{};
  socklen_t size = endpoint.to_sockaddr(storage);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  base::Fd socket(::socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
      ::bind(socket.get(), address, size) < 0 || ::listen(socket.get(), SOMAXCONN) < 0 ||
      ::getsockname(socket.get(), address, &size) < 0) {
    return base::system_error(failure);
  }
  return Listener{std::move(socket), *base::Endpoint::from_sockaddr(address)};
}

}  // namespace sallyport::web
