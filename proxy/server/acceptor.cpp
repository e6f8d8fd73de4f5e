#include "proxy/server/acceptor.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

namespace sallyport::proxy {
namespace {

constexpr int backlog = 4096;

bool set_option(int fd, int level, int name, int value) {
  return ::setsockopt(fd, level, name, &value, sizeof value) == 0;
}

bool has_option(int fd, int name, int wanted) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 && value == wanted;
}

}  // namespace

base::Result<Listener> listen_on(const base::Endpoint& endpoint) {
  sockaddr_storage storage{};
  socklen_t size = endpoint.to_sockaddr(storage);
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  base::Fd fd(::socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!fd || !set_option(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1) || ::bind(fd.get(), address, size) != 0 ||
      ::listen(fd.get(), backlog) != 0 || ::getsockname(fd.get(), address, &size) != 0 ||
      !adopt_listener(fd.get())) {
    return base::system_error("cannot listen on " + endpoint.to_string());
  }
  return Listener{std::move(fd), base::Endpoint::from_sockaddr(address).value_or(endpoint)};
}

base::Status adopt_listener(int fd) {
  // Accepted sockets inherit TCP_NODELAY.
  if (has_option(fd, SO_PROTOCOL, IPPROTO_TCP) && has_option(fd, SO_ACCEPTCONN, 1) &&
      set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) && ::fcntl(fd, F_SETFL, O_NONBLOCK) == 0) {
    return {};
  }
  return base::Error{"the descriptor is not a listening TCP socket"};
}

Acceptor::Acceptor(Loop& loop, base::Fd listener, Handler handler)
    : handler_(std::move(handler)), waiter_(loop), watch_(loop, std::move(listener), waiter_), task_(run()) {}

Acceptor::Step Acceptor::accept_one() {
  if (!spare_) spare_.reset(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  sockaddr_storage storage{};
  auto* const from = reinterpret_cast<sockaddr*>(&storage);
  const auto accept = [&] {
    socklen_t size = sizeof storage;
    return ::accept4(watch_.fd(), from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  };
  int fd = accept();
  // Left in the queue, the client would hang and the listener would stay ready for ever.
  const bool last = fd < 0 && (errno == EMFILE || errno == ENFILE) && spare_;
  if (last) {
    spare_.reset();
    fd = accept();
  }
  const int code = errno;
  if (fd >= 0) handler_(base::Fd(fd), base::Endpoint::from_sockaddr(from).value_or(base::Endpoint()), last);
  if (last) spare_.reset(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (fd >= 0 || code == ECONNABORTED) return Step::accepted;
  return code == EAGAIN ? Step::empty : Step::stuck;
}

Task<bool> Acceptor::run() {
  // The handler must not run before the constructor has returned.
  waiter_.wake_soon();
  co_await waiter_.wait(never);
  while (true) {
    const Step step = accept_one();
    if (step == Step::empty) watch_.expect(Watch::readable);
    co_await waiter_.next_round(step == Step::accepted,
                                step == Step::stuck ? after(Clock::now(), 20) : never);
  }
}

void Acceptor::sweep() {
  for (int count = 0; count < backlog && accept_one() == Step::accepted;) ++count;
}

}  // namespace sallyport::proxy
