#include "proxy/server/packet.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>

#include "base/text.hpp"

namespace sallyport::proxy {
namespace {

constexpr std::size_t max_packet_bytes = 64 * 1024;
/// The kernel's own limit for one packet.
constexpr std::size_t max_descriptors = 253;

}  // namespace

Packet receive_packet(int socket) {
  Packet packet{Io::done, std::string(max_packet_bytes, '\0')};
  iovec space{packet.text.data(), packet.text.size()};
  alignas(cmsghdr) char extra[CMSG_SPACE(max_descriptors * sizeof(int))];
  msghdr message{.msg_iov = &space, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = sizeof extra};
  const ssize_t size = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  if (size < 0) return {errno == EAGAIN ? Io::blocked : Io::failed};
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
      packet.descriptors.emplace_back(fd);
    }
  }
  if (size == 0) return {Io::ended};
  packet.text.resize((message.msg_flags & MSG_TRUNC) != 0 ? 0 : size);
  return packet;
}

base::Result<base::Fd> listen_for_packets(const std::string& path) {
  const std::string action = "cannot listen on " + base::printable(path);
  sockaddr_un name{.sun_family = AF_UNIX};
  if (path.size() >= sizeof name.sun_path) return base::system_error(action, ENAMETOOLONG);
  path.copy(name.sun_path, path.size());

  struct stat existing{};
  if (::lstat(path.c_str(), &existing) == 0 && S_ISSOCK(existing.st_mode) &&
      !base::connect_to_unix(path, SOCK_SEQPACKET | SOCK_NONBLOCK) && errno == ECONNREFUSED) {
    ::unlink(path.c_str());
  }
  // Linux gives the file the socket's own mode, so it is never open to others.
  base::Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || ::fchmod(socket.get(), 0600) != 0 ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return base::system_error(action);
  }
  return socket;
}

bool peer_is_trusted(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == ::geteuid());
}

}  // namespace sallyport::proxy
