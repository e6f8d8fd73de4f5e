#include "proxy/server/control.hpp"

#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>

namespace sallyport::proxy {
namespace {

using base::Error;

bool is_trusted(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == ::geteuid());
}

struct Packet {
  Io::Status status;
  std::string text;
  std::vector<base::Fd> descriptors;
};

Packet receive(int socket) {
  Packet packet{Io::done, std::string(control::max_packet_bytes, '\0')};
  iovec space{packet.text.data(), packet.text.size()};
  alignas(cmsghdr) char extra[CMSG_SPACE(sizeof(int))];
  msghdr message{.msg_iov = &space, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = sizeof extra};
  const ssize_t size = ::recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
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

}  // namespace

base::Result<base::Fd> open_control_socket(const std::string& path) {
  const std::string action = "cannot listen on " + base::printable(path);
  sockaddr_un name{.sun_family = AF_UNIX};
  if (path.size() >= sizeof name.sun_path) return base::system_error(action, ENAMETOOLONG);
  path.copy(name.sun_path, path.size());
  const auto* const address = reinterpret_cast<const sockaddr*>(&name);
  const auto make = [] {
    return base::Fd(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  };

  struct stat existing{};
  if (::lstat(path.c_str(), &existing) == 0 && S_ISSOCK(existing.st_mode) &&
      ::connect(make().get(), address, sizeof name) != 0 && errno == ECONNREFUSED) {
    ::unlink(path.c_str());
  }
  // Linux gives the file the socket's own mode, so it is never open to others.
  base::Fd socket = make();
  if (!socket || ::fchmod(socket.get(), 0600) != 0 || ::bind(socket.get(), address, sizeof name) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return base::system_error(action);
  }
  return socket;
}

/// One control connection, and the job that lives no longer than it does.
class Control::Runner {
 public:
  Runner(Control& control, base::Fd socket)
      : control_(control),
        crew_(control.crew_),
        waiter_(crew_.first().loop),
        watch_(crew_.first().loop, std::move(socket), waiter_) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { end_job(); }  // NOLINT(bugprone-exception-escape): only running out of memory can throw.

  void start(std::function<void()> on_close) { task_.emplace(run(std::move(on_close))); }

 private:
  Task<bool> run(std::function<void()> on_close) {
    for (bool open = true; open;) {
      Packet packet = receive(watch_.fd());
      if (packet.status == Io::blocked) watch_.expect(Watch::readable);
      open = packet.status == Io::blocked;
      if (packet.status == Io::done) open = co_await answer(packet);
      if (open) co_await waiter_.next_round(packet.status == Io::done, never);
    }
    ::shutdown(watch_.fd(), SHUT_RDWR);
    co_await finish();
    if (on_close) on_close();
    co_return true;
  }

  Task<bool> answer(Packet& packet) {
    auto request = control::parse_request(packet.text);
    base::Result<std::string> reply = Error{"no job is attached"};
    if (!request) {
      reply = request.error();
    } else if (request->type == control::Request::Type::status) {
      reply = control::status_reply(policy().digest(), control_.addresses_);
    } else if (request->type == control::Request::Type::attach) {
      reply = attach(std::move(request->job), packet.descriptors);
    } else if (job_) {
      co_await finish();
      reply = control::summary_reply(job_->summary());
    }
    const std::string text = reply ? *reply : control::error_reply(reply.error().message);
    co_return ::send(watch_.fd(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 && reply;
  }

  base::Result<std::string> attach(Job::Terms terms, std::vector<base::Fd>& descriptors) {
    if (job_) return Error{"this connection has a job already"};
    if (crew_.first().draining()) return Error{"the proxy is shutting down"};
    if (descriptors.size() != 1) return Error{"attach has to carry one descriptor"};
    if (const base::Status adopted = adopt_listener(descriptors.front().get()); !adopted)
      return adopted.error();
    const policy::Role* const role = policy().role(terms.role);
    if (role == nullptr) return Error{"the policy has no role named " + base::quote(terms.role)};
    if (terms.paths && std::ranges::none_of(role->settings, [](const policy::Terms& rule) {
          return rule.paths.has_value();
        })) {
      return Error{"the role " + role->name + " has no rule with paths to narrow"};
    }
    job_ = std::make_shared<Job>(std::move(terms));
    acceptor_ = crew_.accept_on(std::move(descriptors.front()), false, job_);
    const auto& ca = crew_.first().services.ca;
    return control::attached_reply(policy().digest(),
                                   ca ? std::optional(ca->certificate_pem()) : std::nullopt);
  }

  void end_job() {
    acceptor_.reset();
    if (job_ && !job_->ended.exchange(true))
      crew_.post_to_all([job = job_](Worker& worker) { worker.end_job(*job); });
  }

  /// When this is done, every request of the job has been counted.
  Task<bool> finish() {
    end_job();
    while (job_ && job_->connections > 0) co_await waiter_.wait(after(Clock::now(), 1));
    co_return true;
  }

  const policy::Policy& policy() const { return *crew_.first().snapshot()->policy; }

  Control& control_;
  Crew& crew_;
  Waiter waiter_;
  Watch watch_;
  std::shared_ptr<Job> job_;
  std::unique_ptr<Acceptor> acceptor_;
  std::optional<Task<bool>> task_;
};

Control::~Control() = default;

void Control::listen(base::Fd socket) {
  acceptor_ = std::make_unique<Acceptor>(crew_.first().loop, std::move(socket),
                                         [this](base::Fd runner, const base::Endpoint&, bool last) {
                                           if (!last && is_trusted(runner.get())) serve(std::move(runner));
                                         });
}

void Control::serve(base::Fd socket, std::function<void()> on_close) {
  const auto runner = runners_.insert(runners_.end(), std::make_shared<Runner>(*this, std::move(socket)));
  // A runner cannot be destroyed from inside its own coroutine, so the loop does it, unless we are gone by
  // then.
  (*runner)->start([this, runner, weak = std::weak_ptr(*runner), on_close = std::move(on_close)] {
    crew_.first().loop.post([this, runner, weak] {
      if (!weak.expired()) runners_.erase(runner);
    });
    if (on_close) on_close();
  });
}

}  // namespace sallyport::proxy
