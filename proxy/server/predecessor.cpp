#include "proxy/server/predecessor.hpp"

#include "base/text.hpp"
#include "proxy/server/control_messages.hpp"
#include "proxy/server/packet.hpp"

namespace sallyport::proxy {

using base::Error;

base::Result<std::optional<Predecessor>> Predecessor::find(const std::string& control_socket) {
  base::Fd socket = base::connect_to_unix(control_socket, SOCK_SEQPACKET);
  if (!socket) {
    if (errno == ENOENT || errno == ECONNREFUSED) return std::optional<Predecessor>();
    return base::system_error("cannot take over from " + base::printable(control_socket));
  }
  if (!peer_is_trusted(socket.get())) return Error{"the proxy to take over from is another user's"};
  const timeval patience{.tv_sec = 10};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  return std::optional(Predecessor(std::move(socket)));
}

base::Result<std::vector<Listener>> Predecessor::ask_for_listeners() {
  base::send_packet(socket_.get(), control::request_packet("listeners"));
  Packet reply = receive_packet(socket_.get());
  const auto names = control::parse_listeners_reply(reply.text);
  if (!names || names->size() != reply.descriptors.size())
    return Error{"the running proxy did not hand over its listeners: " +
                 (names ? "some were lost" : names.error().message)};
  std::vector<Listener> listeners;
  listeners.reserve(names->size());
  for (base::Fd& socket : reply.descriptors)
    listeners.push_back({(*names)[listeners.size()], std::move(socket)});
  return listeners;
}

base::Status Predecessor::retire() {
  if (!base::send_packet(socket_.get(), control::request_packet("retire")) ||
      receive_packet(socket_.get()).status != Io::done) {
    return Error{"the old proxy did not answer when it was asked to retire"};
  }
  return {};
}

}  // namespace sallyport::proxy
