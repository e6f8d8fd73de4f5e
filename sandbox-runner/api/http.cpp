#include "sandbox-runner/api/http.hpp"

#include <poll.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <thread>

#include "base/text.hpp"
#include "base/units.hpp"
#include "sandbox-runner/api/libssl.hpp"
#include "sandbox-runner/jobs/reasons.hpp"

namespace sallyport::runner {
namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t max_connections = 256;
constexpr std::size_t max_head_bytes = 16 * 1024;

const Libssl& ssl() {
  return Libssl::get();
}

struct FreeTls {
  void operator()(SSL* session) const { ssl().SSL_free(session); }
  void operator()(SSL_CTX* context) const { ssl().SSL_CTX_free(context); }
};

[[noreturn]] void fail_tls(const std::string& step) {
  const char* cause = ssl().ERR_reason_error_string(ssl().ERR_peek_last_error());
  throw Failure("cannot " + step + ": " + (cause == nullptr ? "TLS error" : cause));
}

/// A socket that does not block, with or without TLS. Throws a Failure when the peer goes, or time is up.
class Wire {
 public:
  Wire(int socket, SSL_CTX* context)
      : socket_(socket), tls_(context == nullptr ? nullptr : ssl().SSL_new(context)) {
    if (context == nullptr) return;
    if (!tls_ || ssl().SSL_set_fd(tls_.get(), socket) != 1) fail_tls("start TLS");
    ssl().SSL_set_accept_state(tls_.get());
  }

  void allow(Clock::duration time) { deadline_ = Clock::now() + time; }

  void read_more(std::string& buffer) {
    std::array<char, 16384> block;
    const auto step = [&] {
      return tls_ ? ssl().SSL_read(tls_.get(), block.data(), block.size())
                  : ::recv(socket_, block.data(), block.size(), 0);
    };
    buffer.append(block.data(), persist(POLLIN, step));
  }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      const int size = static_cast<int>(std::min<std::size_t>(bytes.size(), 65536));
      bytes.remove_prefix(persist(POLLOUT, [&] {
        return tls_ ? ssl().SSL_write(tls_.get(), bytes.data(), size)
                    : ::send(socket_, bytes.data(), size, MSG_NOSIGNAL);
      }));
    }
  }

  /// Closing with a refused body unread would reset the connection, and the client would miss the reason.
  [[noreturn]] void linger() {
    if (tls_) ssl().SSL_shutdown(tls_.get());
    tls_.reset();
    ::shutdown(socket_, SHUT_WR);
    allow(2s);
    for (std::string unread;; unread.clear()) read_more(unread);
  }

 private:
  std::size_t persist(short events, const std::function<ssize_t()>& step) {
    for (auto left = deadline_ - Clock::now(); left > 0s; left = deadline_ - Clock::now()) {
      const ssize_t result = step();
      if (result > 0) return result;
      if (tls_) {
        const int error = ssl().SSL_get_error(tls_.get(), static_cast<int>(result));
        if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) break;
        events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
      } else if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
        break;
      }
      pollfd ready{socket_, events};
      ::poll(&ready, 1, static_cast<int>(left / 1ms) + 1);
    }
    throw Failure("the connection has ended");
  }

  int socket_;
  std::unique_ptr<SSL, FreeTls> tls_;
  Clock::time_point deadline_;
};

/// One request and its reply. Beast parses; the limits are ours, because its own do not add up across reads.
class Exchange {
 public:
  Exchange(int socket, SSL_CTX* context) : wire_(socket, context) {
    parser_.header_limit(2 * max_head_bytes);
    parser_.body_limit(UINT64_MAX);
  }

  /// Empty if it is malformed.
  std::optional<HttpRequest> read_head() {
    wire_.allow(10s);
    while (buffer_.find("\r\n\r\n") > max_head_bytes) {
      if (buffer_.size() > max_head_bytes) return std::nullopt;
      wire_.read_more(buffer_);
    }
    if (!feed() || !parser_.is_header_done()) return std::nullopt;
    const auto& head = parser_.get();
    const auto field = [&](const char* name) { return std::string(head[name]); };
    for (const char* name : {"Authorization", "Idempotency-Key", "Transfer-Encoding"}) {
      if (head.count(name) > 1) return std::nullopt;
    }
    const std::string coding = base::to_lower(field("Transfer-Encoding"));
    if (!coding.empty() && (coding != "chunked" || head.version() < 11)) return std::nullopt;
    return HttpRequest{std::string(head.method_string()), std::string(head.target()), field("Authorization"),
                       field("Idempotency-Key"),
                       [this](std::uint64_t max_bytes) { return read_body(max_bytes); }};
  }

  void send(const HttpReply& reply, bool head_only) {
    std::string head =
        "HTTP/1.1 " + std::to_string(reply.status) + " " +
        std::string(http::obsolete_reason(http::int_to_status(reply.status))) +
        "\r\nContent-Type: " + reply.content_type +
        "\r\nContent-Length: " + std::to_string(reply.body.size()) +
        "\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n";
    for (const auto& [name, value] : reply.fields)
      head.append(name).append(": ").append(value).append("\r\n");
    wire_.allow(30s + reply.body.size() / 50'000 * 1s);
    wire_.write(head + "\r\n");
    if (!head_only) wire_.write(reply.body);
  }

  void linger() { wire_.linger(); }

 private:
  /// Gives the parser what we have. False for a syntax error.
  bool feed() {
    boost::beast::error_code error;
    buffer_.erase(0, parser_.put(boost::asio::const_buffer(buffer_.data(), buffer_.size()), error));
    starved_ = buffer_.empty() || error == http::error::need_more;
    return !error || error == http::error::need_more;
  }

  std::string read_body(std::uint64_t max_bytes) {
    const auto check_size = [&](std::uint64_t size) {
      if (size > max_bytes)
        throw Refused("request_too_large", "a request may have " + base::format_size(max_bytes));
    };
    check_size(parser_.content_length().value_or(0));
    wire_.allow(60s);
    if (base::to_lower(std::string(parser_.get()["Expect"])) == "100-continue")
      wire_.write("HTTP/1.1 100 Continue\r\n\r\n");
    parser_.eager(true);
    while (!parser_.is_done()) {
      if (starved_) wire_.read_more(buffer_);
      // What stays in the buffer is a chunk's extension or a trailer.
      if (!feed() || buffer_.size() > max_head_bytes)
        throw Refused("bad_request", "the body's chunks are malformed");
      check_size(parser_.get().body().size());
    }
    return std::move(parser_.get().body());
  }

  Wire wire_;
  std::string buffer_;
  bool starved_ = true;
  http::request_parser<http::string_body> parser_;
};

struct Connection {
  base::Fd socket;
  /// No request is under way, so it may be closed to make room.
  std::atomic<bool> idle = true;
  std::atomic<bool> finished = false;
  std::jthread thread;

  void serve(SSL_CTX* context, const HttpServer::Handler& handler) {
    try {
      Exchange exchange(socket.get(), context);
      const auto request = exchange.read_head();
      idle = false;
      exchange.send(
          request
              ? handler(*request)
              : HttpReply{400,
                          R"({"reason":"bad_request","message":"not HTTP/1.1 with a head of up to 16KiB"})"},
          request && request->method == "HEAD");
      idle = true;
      exchange.linger();
    } catch (const std::exception&) {
      finished = true;
    }
  }

  void hang_up_if_idle() const {
    if (idle) ::shutdown(socket.get(), SHUT_RDWR);
  }
};

}  // namespace

struct HttpServer::State {
  std::unique_ptr<SSL_CTX, FreeTls> tls;
  base::Fd listener;
};

HttpServer::HttpServer(const Options& options) : state_(std::make_unique<State>()) {
  if (options.certificate.empty() != options.key.empty())
    throw Failure("--tls-cert and --tls-key go together");
  if (!options.certificate.empty()) {
    state_->tls.reset(ssl().SSL_CTX_new(ssl().TLS_server_method()));
    SSL_CTX* tls = state_->tls.get();
    if (tls == nullptr ||
        ssl().SSL_CTX_ctrl(tls, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr) != 1)
      fail_tls("start TLS");
    for (const std::string& file : {options.certificate, options.key})
      must(::access(file.c_str(), R_OK), "read " + base::quote(file));
    if (ssl().SSL_CTX_use_certificate_chain_file(tls, options.certificate.c_str()) != 1)
      fail_tls("use --tls-cert");
    if (ssl().SSL_CTX_use_PrivateKey_file(tls, options.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
        ssl().SSL_CTX_check_private_key(tls) != 1) {
      fail_tls("use --tls-key with this certificate");
    }
  } else if (!options.listen.address.is_loopback()) {
    throw Failure(options.listen.to_string() + " is not loopback, so it needs --tls-cert and --tls-key");
  }
  sockaddr_storage address{};
  const socklen_t size = options.listen.to_sockaddr(address);
  const std::string step = "listen on " + options.listen.to_string();
  const int socket = must(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), step);
  state_->listener.reset(socket);
  const int on = 1;
  must(::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), step);
  must(::bind(socket, reinterpret_cast<sockaddr*>(&address), size), step);
  must(::listen(socket, SOMAXCONN), step);
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  must(::getsockname(state_->listener.get(), generic, &size), "find the port");
  return (state_->tls ? "https://" : "http://") + base::Endpoint::from_sockaddr(generic)->to_string();
}

void HttpServer::run(const Handler& handler, const std::function<bool()>& is_done) {
  std::list<Connection> connections;
  while (!is_done()) {
    connections.remove_if([](const Connection& each) { return each.finished.load(); });
    pollfd waiting{state_->listener.get(), POLLIN};
    if (::poll(&waiting, 1, 50) <= 0) continue;
    const bool full = connections.size() >= max_connections;
    // The oldest silent client makes way, so that holding connections open keeps nobody out.
    const auto oldest =
        std::ranges::find_if(connections, [](const Connection& each) { return each.idle.load(); });
    if (full && oldest != connections.end()) oldest->hang_up_if_idle();
    base::Fd socket(full ? -1 : ::accept4(waiting.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) {
      std::this_thread::sleep_for(1ms);
      continue;
    }
    Connection& connection = connections.emplace_back();
    connection.socket = std::move(socket);
    try {
      connection.thread = std::jthread([&] { connection.serve(state_->tls.get(), handler); });
    } catch (const std::system_error&) {
      connection.finished = true;
    }
  }
  state_->listener.reset();
  for (const Connection& connection : connections) connection.hang_up_if_idle();
}

}  // namespace sallyport::runner
