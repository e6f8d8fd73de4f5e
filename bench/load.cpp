// The benchmarks' client, and the origin for their tunnels. Any wrong answer ends it with an error.
//
//   bench_load origin PORT BYTES
//       Answers the first bytes of each connection with BYTES bytes.
//   bench_load get|tls PROXY_PORT CONNECTIONS COUNT HOST:PORT RATE
//       COUNT kept-alive GETs of 1 KiB, plain or through CONNECT and TLS. A RATE of 0 is flat out.
//   bench_load tunnel PROXY_PORT CONNECTIONS COUNT HOST:PORT BYTES HELLO_FILE
//       COUNT tunnels: CONNECT, the ClientHello, BYTES back, close.
//
// A client prints the 50th and 99th percentile of its latencies, in microseconds.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <iostream>
#include <thread>

#include "base/fd.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace {

namespace base = sallyport::base;
using Clock = std::chrono::steady_clock;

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
          "cannot open a socket");
  return fd;
}

class Connection {
 public:
  explicit Connection(int port) : fd_(open_socket(port, false)) {}

  void tunnel(const std::string& authority) {
    send("CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority + "\r\n\r\n");
    require(receive(0), "the proxy closed the connection");
  }

  void start_tls(const std::string& name) {
    static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
    tls_.reset(SSL_new(context));
    SSL_set_fd(tls_.get(), fd_.get());
    SSL_set_read_ahead(tls_.get(), 1);
    SSL_set_tlsext_host_name(tls_.get(), name.c_str());
    require(SSL_connect(tls_.get()) == 1, "the handshake failed");
  }

  void send(std::string_view text) {
    // A failure shows when the answer does not come.
    static_cast<void>(tls_ ? SSL_write(tls_.get(), text.data(), static_cast<int>(text.size())) > 0
                           : base::write_all(fd_.get(), text));
  }

  /// Reads a 200 with a body of this size. False if the connection had been closed.
  bool receive(std::size_t body) {
    std::array<char, 4096> buffer;
    for (std::size_t size = 0;;) {
      const int room = static_cast<int>(buffer.size() - size);
      const long count = tls_ ? SSL_read(tls_.get(), buffer.data() + size, room)
                              : ::read(fd_.get(), buffer.data() + size, room);
      require(count > 0 || size == 0, "the answer was cut");
      if (count <= 0) return false;
      const std::string_view text(buffer.data(), size += count);
      const std::size_t end = text.find("\r\n\r\n");
      require(end == std::string_view::npos || text.substr(8, 5) == " 200 ", text);
      if (end != std::string_view::npos && size == end + 4 + body) return true;
    }
  }

  void discard(std::size_t bytes) {
    thread_local std::vector<char> buffer(1 << 18);
    while (bytes > 0) {
      const long count = ::recv(fd_.get(), buffer.data(), std::min(bytes, buffer.size()), MSG_TRUNC);
      require(count > 0, "the tunnel was cut");
      bytes -= count;
    }
  }

 private:
  base::Fd fd_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
};

void on_threads(std::size_t count, const std::function<void()>& work) {
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

void serve(int port, std::size_t bytes) {
  const base::Fd listener = open_socket(port, true);
  const std::string block(std::min<std::size_t>(bytes, 1 << 18), 'x');
  on_threads(128, [&] {
    for (std::array<char, 4096> input{};;) {
      const base::Fd client(::accept(listener.get(), nullptr, nullptr));
      bool open = ::read(client.get(), input.data(), input.size()) > 0;
      for (std::size_t sent = 0; open && sent < bytes; sent += block.size())
        open = base::write_all(client.get(), std::string_view(block).substr(0, bytes - sent));
      while (open) open = ::read(client.get(), input.data(), input.size()) > 0;
    }
  });
}

void run_client(const std::vector<std::string>& words) {
  const std::string& mode = words.at(1);
  const int port = std::stoi(words.at(2));
  const std::string& authority = words.at(5);
  const std::size_t amount = std::stoul(words.at(6));
  const std::string hello = mode == "tunnel" ? *base::read_file(words.at(7), 1 << 16) : "";
  const std::string request = "GET " + (mode == "tls" ? "" : "http://" + authority) +
                              "/item HTTP/1.1\r\nHost: " + authority +
                              "\r\nUser-Agent: bench/1\r\nAccept: */*\r\n\r\n";
  const auto get = [&](std::optional<Connection>& connection) {
    // Tinyproxy closes after every response.
    for (int attempt = 0; attempt < 2; ++attempt, connection.reset()) {
      if (!connection) {
        connection.emplace(port);
        if (mode == "tls") connection->tunnel(authority);
        if (mode == "tls") connection->start_tls(authority.substr(0, authority.find(':')));
      }
      connection->send(request);
      if (connection->receive(1024)) return;
    }
    require(false, "the proxy closed a new connection");
  };

  std::vector<Clock::duration> latencies(std::stoul(words.at(4)));
  std::atomic<std::size_t> next = 0;
  const Clock::time_point start = Clock::now() + std::chrono::milliseconds(20);
  on_threads(std::stoul(words.at(3)), [&] {
    std::optional<Connection> connection;
    for (std::size_t index = 0; (index = next++) < latencies.size();) {
      // At a fixed rate, latency counts from when a request was due, so that a stall cannot hide.
      const bool paced = mode != "tunnel" && amount > 0;
      const Clock::time_point due =
          paced ? start + std::chrono::nanoseconds(index * 1'000'000'000 / amount) : Clock::now();
      std::this_thread::sleep_until(due);
      if (mode == "tunnel") {
        Connection tunnel(port);
        tunnel.tunnel(authority);
        tunnel.send(hello);
        tunnel.discard(amount);
      } else {
        get(connection);
      }
      latencies[index] = Clock::now() - due;
    }
  });
  std::ranges::sort(latencies);
  for (const std::size_t percent : {50, 99})
    std::cout << latencies.at(latencies.size() * percent / 100) / std::chrono::microseconds(1) << '\n';
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the scripts beside it call it.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::vector<std::string> words(argv, argv + argc);
  words.at(1) == "origin" ? serve(std::stoi(words.at(2)), std::stoul(words.at(3))) : run_client(words);
}
