// The benchmarks' client, and the origin for their tunnels. Any wrong answer ends it with an error.
//
//   bench_load origin PORT BYTES
//       Answers the first bytes of each connection with BYTES bytes.
//   bench_load get|tls|names PROXY_PORT CONNECTIONS COUNT HOST:PORT RATE
//       COUNT kept-alive GETs of 1 KiB: plain, through CONNECT and TLS, or plain and each for a new name
//       below HOST. A RATE of 0 is flat out.
//   bench_load h2|h2-direct PROXY_PORT CONNECTIONS COUNT HOST:PORT STREAMS
//       The same over HTTP/2 with STREAMS at once on each connection, through CONNECT or to a reverse proxy.
//   bench_load tunnel|socks PROXY_PORT CONNECTIONS COUNT HOST:PORT BYTES HELLO_FILE
//       COUNT tunnels: CONNECT or SOCKS5, the ClientHello, BYTES back, close.
//
// A client prints the 50th and 99th percentile of its latencies, in microseconds.

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <iostream>
#include <optional>
#include <thread>
#include <vector>

#include "base/file.hpp"
#include "connection.hpp"
#include "http2_client.hpp"

namespace sallyport::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t body_size = 1024;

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

class Load {
 public:
  explicit Load(const std::vector<std::string>& words)
      : mode_(words.at(1)),
        port_(std::stoi(words.at(2))),
        connections_(std::stoul(words.at(3))),
        latencies_(std::stoul(words.at(4))),
        authority_(words.at(5)),
        amount_(std::stoul(words.at(6))),
        hello_(words.size() > 7 ? *base::read_file(words[7], 1 << 16) : "") {}

  void run() {
    on_threads(connections_, [&] {
      if (mode_ == "tunnel" || mode_ == "socks") return open_tunnels();
      if (mode_ == "h2" || mode_ == "h2-direct") return get_over_http2();
      require(mode_ == "get" || mode_ == "tls" || mode_ == "names", "there is no such mode");
      get_over_http1();
    });
    std::ranges::sort(latencies_);
    for (const std::size_t percent : {50, 99})
      std::cout << latencies_.at(latencies_.size() * percent / 100) / std::chrono::microseconds(1) << '\n';
  }

 private:
  /// The number of a request that no thread has taken yet.
  std::optional<std::size_t> take() {
    const std::size_t index = next_++;
    return index < latencies_.size() ? std::optional(index) : std::nullopt;
  }

  void open_tunnels() {
    while (const auto index = take()) {
      const Clock::time_point began = Clock::now();
      Connection connection(port_);
      if (mode_ == "socks") {
        connection.socks_tunnel(authority_);
      } else {
        connection.tunnel(authority_);
      }
      connection.send(hello_);
      connection.discard(amount_);
      latencies_[*index] = Clock::now() - began;
    }
  }

  std::string request_for(const std::string& authority) const {
    return "GET " + (mode_ == "tls" ? "" : "http://" + authority) + "/item HTTP/1.1\r\nHost: " + authority +
           "\r\nUser-Agent: bench/1\r\nAccept: */*\r\n\r\n";
  }

  void get(std::optional<Connection>& connection, const std::string& request) {
    // A proxy may close a kept-alive connection between requests, and Tinyproxy always does.
    if (connection) {
      connection->send(request);
      if (connection->receive(body_size)) return;
    }
    connection.emplace(port_);
    if (mode_ == "tls") {
      connection->tunnel(authority_);
      connection->start_tls(authority_, false);
    }
    connection->send(request);
    require(connection->receive(body_size), "the proxy closed a new connection");
  }

  void get_over_http1() {
    std::optional<Connection> connection;
    std::string request = request_for(authority_);
    while (const auto index = take()) {
      if (mode_ == "names")
        request =
            request_for("n" + std::to_string(::getpid()) + "-" + std::to_string(*index) + "." + authority_);
      // At a fixed rate, latency counts from when a request was due, so that a stall cannot hide.
      const Clock::time_point due =
          amount_ > 0 ? start_ + std::chrono::nanoseconds(*index * 1'000'000'000 / amount_) : Clock::now();
      std::this_thread::sleep_until(due);
      get(connection, request);
      latencies_[*index] = Clock::now() - due;
    }
  }

  void get_over_http2() {
    Connection connection(port_);
    if (mode_ == "h2") connection.tunnel(authority_);
    connection.start_tls(authority_, true);
    Http2Client client(connection, authority_, body_size);
    while (const auto index = take()) {
      client.get([&latency = latencies_[*index], began = Clock::now()] { latency = Clock::now() - began; });
      while (client.open_streams() >= amount_) client.exchange();
    }
    while (client.open_streams() > 0) client.exchange();
  }

  std::string mode_;
  int port_;
  std::size_t connections_;
  std::vector<Clock::duration> latencies_;
  std::string authority_;
  std::size_t amount_;
  std::string hello_;
  std::atomic<std::size_t> next_ = 0;
  Clock::time_point start_ = Clock::now() + std::chrono::milliseconds(20);
};

}  // namespace
}  // namespace sallyport::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the scripts beside it call it.
  namespace bench = sallyport::bench;
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::vector<std::string> words(argv, argv + argc);
  if (words.at(1) == "origin") {
    bench::serve(std::stoi(words.at(2)), std::stoul(words.at(3)));
  } else {
    bench::Load(words).run();
  }
}
