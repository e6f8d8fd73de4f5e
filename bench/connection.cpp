#include "connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <vector>

#include "base/file.hpp"

namespace sallyport::bench {

using namespace std::string_literals;

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "bench_load: " << what << '\n';
  std::_Exit(1);
}

base::Fd open_socket(int port, bool listening) {
  base::Fd fd(::socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  ::setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in name{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(listening ? INADDR_ANY : INADDR_LOOPBACK)}};
  const auto* const address = reinterpret_cast<const sockaddr*>(&name);
  require(listening ? ::bind(fd.get(), address, sizeof name) == 0 && ::listen(fd.get(), 4096) == 0
                    : ::connect(fd.get(), address, sizeof name) == 0,
          listening ? "cannot listen" : "cannot connect");
  return fd;
}

void Connection::tunnel(const std::string& authority) {
  send("CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority + "\r\n\r\n");
  require(receive(0), "the proxy closed the connection");
}

void Connection::socks_tunnel(const std::string& authority) {
  const std::string host = authority.substr(0, authority.find(':'));
  const int port = std::stoi(authority.substr(host.size() + 1));
  send("\5\1\0"s);
  require(read_exactly(2) == "\5\0"s, "the proxy asks for SOCKS credentials");
  send("\5\1\0\3"s + static_cast<char>(host.size()) + host + static_cast<char>(port >> 8) +
       static_cast<char>(port));
  const std::string reply = read_exactly(4);
  require(reply.starts_with("\5\0"s), "the proxy refused a SOCKS request");
  const std::size_t address_size = reply[3] == 1 ? 4 : 16;
  read_exactly(address_size + 2);
}

void Connection::start_tls(const std::string& authority, bool http2) {
  static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
  // Both, as real clients offer: mitmproxy passes the offer on to the origin.
  constexpr std::string_view offer = "\2h2\10http/1.1";
  const std::string name = authority.substr(0, authority.find(':'));
  tls_.reset(SSL_new(context));
  SSL_set_fd(tls_.get(), fd_.get());
  SSL_set_read_ahead(tls_.get(), 1);
  SSL_set_tlsext_host_name(tls_.get(), name.c_str());
  if (http2)
    SSL_set_alpn_protos(tls_.get(), reinterpret_cast<const unsigned char*>(offer.data()), offer.size());
  require(SSL_connect(tls_.get()) == 1, "the handshake failed");

  const unsigned char* chosen = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(tls_.get(), &chosen, &size);
  require(!http2 || size == 2, "the proxy does not offer HTTP/2");
}

void Connection::send(std::string_view text) {
  static_cast<void>(tls_ ? SSL_write(tls_.get(), text.data(), static_cast<int>(text.size())) > 0
                         : base::write_all(fd_.get(), text));
}

std::size_t Connection::read_some(std::span<char> buffer) {
  const long count = tls_ ? SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size()))
                          : ::read(fd_.get(), buffer.data(), buffer.size());
  return std::max(count, 0L);
}

std::string Connection::read_exactly(std::size_t size) {
  std::string text(size, '\0');
  require(::recv(fd_.get(), text.data(), size, MSG_WAITALL) == static_cast<long>(size), "the answer was cut");
  return text;
}

bool Connection::receive(std::size_t body) {
  std::array<char, 4096> buffer;
  for (std::size_t size = 0;;) {
    const std::size_t count = read_some(std::span(buffer).subspan(size));
    require(count > 0 || size == 0, "the answer was cut");
    if (count == 0) return false;
    size += count;
    const std::string_view text(buffer.data(), size);
    const std::size_t end = text.find("\r\n\r\n");
    if (end == std::string_view::npos) continue;
    require(text.substr(8, 5) == " 200 ", text);
    if (size == end + 4 + body) return true;
  }
}

void Connection::discard(std::size_t bytes) {
  thread_local std::vector<char> buffer(1 << 18);
  while (bytes > 0) {
    const long count = ::recv(fd_.get(), buffer.data(), std::min(bytes, buffer.size()), MSG_TRUNC);
    require(count > 0, "the tunnel was cut");
    bytes -= count;
  }
}

}  // namespace sallyport::bench
