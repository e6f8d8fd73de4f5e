#include "resolver/channel.hpp"

#include <ares.h>
#include <arpa/nameser.h>

#include <cstring>
#include <map>
#include <thread>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sallyport::resolver {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Descriptor = asio::posix::stream_descriptor;

class AresChannel final : public Channel {
 public:
  ~AresChannel() override {
    context_.stop();
    if (thread_.joinable()) thread_.join();
    if (channel_ != nullptr) ares_destroy(channel_);
  }

  int start(std::span<const base::Endpoint> servers) {
    ares_options options{};
    options.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES;
    options.timeout = 700;  // Doubled on each try.
    options.tries = 3;
    options.socket_receive_buffer_size = 1 << 20;
    options.sock_state_cb = [](void* self, ares_socket_t fd, int reads, int writes) {
      static_cast<AresChannel*>(self)->set_interest(fd, reads != 0, writes != 0);
    };
    options.sock_state_cb_data = this;
    int status = ares_init_options(
        &channel_, &options,
        ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_RCVBUF | ARES_OPT_SOCK_STATE_CB);
    if (status == ARES_SUCCESS && !servers.empty()) status = use(servers);
    if (status == ARES_SUCCESS) thread_ = std::thread([this] { context_.run(); });
    return status;
  }

  void post(std::function<void()> work) override { asio::post(context_, std::move(work)); }

  void after(std::chrono::milliseconds delay, std::function<void()> work) override {
    auto timer = std::make_shared<asio::steady_timer>(context_, delay);
    timer->async_wait([timer, work = std::move(work)](error_code) { work(); });
  }

  void query(const std::string& name, Type type, std::function<void(Reply)> done) override {
    // c-ares calls back exactly once, even from ares_destroy.
    auto pending = std::make_unique<Query>(Query{this, std::move(done)});
    errno = 0;
    ares_query(channel_, name.c_str(), ns_c_in, type == Type::a ? ns_t_a : ns_t_aaaa, on_reply,
               pending.release());
    watch_timeouts();
  }

 private:
  struct Query {
    AresChannel* channel;
    std::function<void(Reply)> done;
  };

  /// A socket that c-ares owns.
  struct Socket {
    Descriptor descriptor;
    bool wanted[2] = {};
    bool waiting[2] = {};
  };

  static void on_reply(void* argument, int status, int, unsigned char* message, int size) {
    const std::unique_ptr<Query> query(static_cast<Query*>(argument));
    if (status == ARES_EDESTRUCTION) return;
    const bool answered =
        message != nullptr && (status == ARES_SUCCESS || status == ARES_ENODATA || status == ARES_ENOTFOUND);
    Reply reply = answered ? read_reply({message, static_cast<std::size_t>(size)})
                           : Reply{.error = ares_strerror(status)};
    // c-ares reports a socket that it could not open as a refusal by the server.
    if (status == ARES_ECONNREFUSED && (errno == EMFILE || errno == ENFILE))
      reply = {.error = base::system_error("cannot open a socket").message, .overloaded = true};
    // Posted, because c-ares may be calling from inside ares_query.
    query->channel->post([done = std::move(query->done), reply = std::move(reply)] { done(reply); });
  }

  int use(std::span<const base::Endpoint> servers) {
    std::vector<ares_addr_port_node> nodes(servers.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const auto bytes = servers[i].address.bytes();
      nodes[i].next = i + 1 < nodes.size() ? &nodes[i + 1] : nullptr;
      nodes[i].family = servers[i].address.is_v4() ? AF_INET : AF_INET6;
      std::memcpy(&nodes[i].addr, bytes.data(), bytes.size());
      nodes[i].udp_port = nodes[i].tcp_port = servers[i].port;
    }
    return ares_set_servers_ports(channel_, nodes.data());
  }

  void set_interest(int fd, bool reads, bool writes) {
    std::shared_ptr<Socket>& socket = sockets_[fd];
    if (!socket) {
      socket = std::make_shared<Socket>(Socket{Descriptor(context_)});
      error_code ignored;                      // Waiting then fails, and the query times out.
      socket->descriptor.assign(fd, ignored);  // NOLINT(bugprone-unused-return-value): it is `ignored` again.
    }
    socket->wanted[0] = reads;
    socket->wanted[1] = writes;
    wait(socket, false);
    wait(socket, true);
    if (reads || writes) return;
    socket->descriptor.release();
    sockets_.erase(fd);
  }

  void wait(const std::shared_ptr<Socket>& socket, bool write) {
    if (!socket->wanted[write] || std::exchange(socket->waiting[write], true)) return;
    socket->descriptor.async_wait(
        write ? Descriptor::wait_write : Descriptor::wait_read, [this, socket, write](error_code error) {
          socket->waiting[write] = false;
          if (error || !socket->wanted[write]) return;
          const int fd = socket->descriptor.native_handle();
          errno = 0;
          ares_process_fd(channel_, write ? ARES_SOCKET_BAD : fd, write ? fd : ARES_SOCKET_BAD);
          wait(socket, write);
        });
  }

  /// Lets c-ares retry while it has queries. A fixed tick, since ares_timeout walks all of them.
  void watch_timeouts() {
    if (std::exchange(ticking_, true)) return;
    after(std::chrono::milliseconds(50), [this] {
      ticking_ = false;
      ares_process_fd(channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
      timeval next{};
      if (ares_timeout(channel_, nullptr, &next) != nullptr) watch_timeouts();
    });
  }

  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{context_.get_executor()};
  ares_channel channel_ = nullptr;
  std::map<int, std::shared_ptr<Socket>> sockets_;
  bool ticking_ = false;
  std::thread thread_;
};

}  // namespace

base::Result<std::unique_ptr<Channel>> Channel::open(std::span<const base::Endpoint> servers) {
  auto channel = std::make_unique<AresChannel>();
  if (const int status = channel->start(servers); status != ARES_SUCCESS) {
    return base::Error{std::string("cannot set up DNS: ") + ares_strerror(status) +
                       "; check /etc/resolv.conf, or give --dns"};
  }
  return std::unique_ptr<Channel>(std::move(channel));
}

}  // namespace sallyport::resolver
