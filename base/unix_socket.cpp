#include "base/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>
#include <vector>

namespace sallyport::base {

bool send_packet(int socket, std::string_view text, std::span<const int> descriptors) {
  iovec content{const_cast<char*>(text.data()), text.size()};
  std::vector<char> extra(CMSG_SPACE(descriptors.size_bytes()));
  msghdr message{.msg_iov = &content, .msg_iovlen = 1};
  if (!descriptors.empty()) {
    message.msg_control = extra.data();
    message.msg_controllen = extra.size();
    const cmsghdr header{CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(extra.data(), &header, sizeof header);
    std::memcpy(extra.data() + CMSG_LEN(0), descriptors.data(), descriptors.size_bytes());
  }
  return ::sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

Fd connect_to_unix(std::string_view path, int type) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const std::size_t size = offsetof(sockaddr_un, sun_path) + path.copy(name.sun_path, sizeof name.sun_path);
  Fd socket(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&name), static_cast<socklen_t>(size)) != 0)
    return {};
  return socket;
}

}  // namespace sallyport::base
