#include "base/notify.hpp"

#include <sys/socket.h>

#include <cstdlib>
#include <string>

#include "base/unix_socket.hpp"

namespace sallyport::base {

void notify_service_manager(std::string_view state, std::span<const int> descriptors) {
  const char* const variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return;
  std::string path = variable;
  if (path.starts_with('@')) path.front() = '\0';
  send_packet(connect_to_unix(path, SOCK_DGRAM).get(), state, descriptors);
}

}  // namespace sallyport::base
