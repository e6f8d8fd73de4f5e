#include "proxy/server/acceptor.hpp"

#include <fcntl.h>
#include <poll.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include "proxy/io/awaitable.hpp"

namespace sallyport::proxy {
namespace {

using boost::system::error_code;

constexpr int accepts_per_turn = 32;
constexpr auto retry_delay = std::chrono::milliseconds(20);

base::Fd open_spare() {
  return base::Fd(::open("/dev/null", O_RDONLY | O_CLOEXEC));
}

}  // namespace

/// Asio's own accept cannot give up a spare descriptor, nor set close-on-exec, so it only does the waiting.
class Acceptor::State : public std::enable_shared_from_this<State> {
 public:
  State(asio::io_context& context, base::Fd listener, Handler handler)
      : listener_(context), pause_(context), handler_(std::move(handler)) {
    listener_.assign(listener.get());
    listener.release();
  }

  void await_connections() {
    if (!listener_.is_open()) return;
    listener_.async_wait(asio::posix::descriptor_base::wait_read, [self = shared_from_this()](error_code) {
      if (self->accept_some(accepts_per_turn)) return self->await_connections();
      self->pause_.expires_after(retry_delay);
      self->pause_.async_wait([self](error_code) { self->await_connections(); });
    });
  }

  /// False if a connection is waiting that cannot be accepted now.
  bool accept_some(int most) {
    for (int count = 0; count < most && listener_.is_open(); ++count) {
      if (const int code = accept_one(); code != 0 && code != ECONNABORTED) return code == EAGAIN;
      // Asking is cheaper than an accept that fails, which first makes a socket.
      pollfd more{listener_.native_handle(), POLLIN, 0};
      if (::poll(&more, 1, 0) == 0) break;
    }
    return true;
  }

  void close() {
    listener_.close();
    pause_.cancel();
  }

 private:
  /// Returns 0 or the error.
  int accept_one() {
    if (!spare_) spare_ = open_spare();
    sockaddr_storage storage{};
    auto* const from = reinterpret_cast<sockaddr*>(&storage);
    const auto accept = [&] {
      socklen_t size = sizeof storage;
      return ::accept4(listener_.native_handle(), from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    };
    int fd = accept();
    // Left in the queue, the client would hang and the listener would stay ready for ever.
    const bool last = fd < 0 && (errno == EMFILE || errno == ENFILE) && spare_;
    if (last) {
      spare_.reset();
      fd = accept();
    }
    const int code = fd < 0 ? errno : 0;
    if (fd >= 0) handler_(base::Fd(fd), base::Endpoint::from_sockaddr(from).value_or(base::Endpoint()), last);
    if (last) spare_ = open_spare();
    return code;
  }

  asio::posix::basic_stream_descriptor<Executor> listener_;
  asio::steady_timer pause_;
  Handler handler_;
  base::Fd spare_ = open_spare();
};

Acceptor::Acceptor(asio::io_context& context, base::Fd listener, Handler handler)
    : state_(std::make_shared<State>(context, std::move(listener), std::move(handler))) {
  state_->await_connections();
}

Acceptor::~Acceptor() {  // NOLINT(bugprone-exception-escape): closing a listener cannot fail.
  state_->close();
}

void Acceptor::sweep() {
  state_->accept_some(SOMAXCONN);
}

}  // namespace sallyport::proxy
