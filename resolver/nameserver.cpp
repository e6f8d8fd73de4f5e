#include "resolver/nameserver.hpp"

// The replacements of the calls that new releases deprecate are missing from Debian 12's.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <fcntl.h>

#include <map>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/fd.hpp"

namespace sallyport::resolver {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Descriptor = asio::posix::stream_descriptor;

/// Sets when c-ares asks again and when it gives up. Returns the mask of the options that it set.
int set_retries(ares_options& options) {
  options.timeout = 700;  // Doubled on each try.
#if ARES_VERSION >= 0x012000
  // From 1.32 a server that has been quick gets only 250 ms at first, and jitter can halve each later wait.
  // At their shortest, these seven take 250 + 250 + 500 + 4 * 1,000 ms.
  options.tries = 7;
  options.maxtimeout = 2'000;
  return ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_MAXTIMEOUTMS;
#else
  options.tries = 3;
  return ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES;
#endif
}

class AresNameserver final : public Nameserver, public std::enable_shared_from_this<AresNameserver> {
 public:
  explicit AresNameserver(asio::io_context& context) : context_(context), tick_(context) {}
  ~AresNameserver() override {
    if (channel_ != nullptr) ares_destroy(channel_);
  }

  int start(const std::string& address) {
    ares_options options{};
    options.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES;
    options.socket_receive_buffer_size = 1 << 20;
    options.sock_state_cb = [](void* self, ares_socket_t fd, int reads, int writes) {
      static_cast<AresNameserver*>(self)->set_interest(fd, reads != 0, writes != 0);
    };
    options.sock_state_cb_data = this;
    int mask = ARES_OPT_FLAGS | ARES_OPT_SOCK_RCVBUF | ARES_OPT_SOCK_STATE_CB | set_retries(options);
#ifdef ARES_OPT_QUERY_CACHE
    // Its own cache would keep an answer or a failure for up to an hour, far beyond the Resolver's bounds.
    options.qcache_max_ttl = 0;
    mask |= ARES_OPT_QUERY_CACHE;
#endif
    const int status = ares_init_options(&channel_, &options, mask);
    if (status != ARES_SUCCESS) return status;
    ares_set_socket_configure_callback(channel_, keep_udp_port, this);
    return ares_set_servers_ports_csv(channel_, address.c_str());
  }

  void query(const std::string& name, RecordType type, std::function<void(Reply)> done) override {
    // c-ares calls back exactly once, even from ares_destroy.
    auto pending = std::make_unique<Query>(Query{this, std::move(done)});
    ++queries_;
    errno = 0;
    ares_query(channel_, name.c_str(), ns_c_in, type == RecordType::a ? ns_t_a : ns_t_aaaa, on_reply,
               pending.release());
    watch_timeouts();
  }

 private:
  struct Query {
    AresNameserver* server;
    std::function<void(Reply)> done;
  };

  /// A socket that c-ares owns.
  struct Socket {
    Descriptor descriptor;
    bool wanted[2] = {};
    bool waiting[2] = {};
  };

  /// c-ares 1.34.8 closes its socket on every retry, so an answer slower than one try would never arrive.
  /// While there are queries, each new UDP socket is therefore replaced by a copy of the first.
  static int keep_udp_port(ares_socket_t fd, int type, void* self) {
    if (type != SOCK_DGRAM) return ARES_SUCCESS;
    base::Fd& kept = static_cast<AresNameserver*>(self)->udp_socket_;
    if (kept) return ::dup3(kept.get(), fd, O_CLOEXEC) < 0 ? -1 : ARES_SUCCESS;
    kept.reset(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
    return kept ? ARES_SUCCESS : -1;
  }

  static void on_reply(void* argument, int status, int, unsigned char* message, int size) {
    const std::unique_ptr<Query> query(static_cast<Query*>(argument));
    if (status == ARES_EDESTRUCTION) return;
    if (--query->server->queries_ == 0) query->server->udp_socket_.reset();
    const bool answered =
        message != nullptr && (status == ARES_SUCCESS || status == ARES_ENODATA || status == ARES_ENOTFOUND);
    Reply reply = answered ? read_reply({message, static_cast<std::size_t>(size)})
                           : Reply{.error = ares_strerror(status), .failed = true};
    // c-ares reports a socket that it could not open as a refusal by the server.
    if (status == ARES_ECONNREFUSED && (errno == EMFILE || errno == ENFILE))
      reply = {
          .error = base::system_error("cannot open a socket").message, .failed = true, .overloaded = true};
    // Posted, because c-ares may be calling from inside ares_query.
    asio::post(query->server->context_,
               [done = std::move(query->done), reply = std::move(reply)] { done(reply); });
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

  /// Lets c-ares retry while it has queries. A fixed tick, since ares_timeout walks all of them. It is short,
  /// so that the retries of a flood go out in small batches.
  void watch_timeouts() {
    if (queries_ == 0 || std::exchange(ticking_, true)) return;
    tick_.expires_after(std::chrono::milliseconds(10));
    tick_.async_wait([weak = weak_from_this()](error_code) {
      const auto self = weak.lock();
      if (!self) return;
      self->ticking_ = false;
      errno = 0;
      ares_process_fd(self->channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
      self->watch_timeouts();
    });
  }

  asio::io_context& context_;
  asio::steady_timer tick_;
  ares_channel channel_ = nullptr;
  std::map<int, std::shared_ptr<Socket>> sockets_;
  base::Fd udp_socket_;
  std::size_t queries_ = 0;
  bool ticking_ = false;
};

}  // namespace

base::Result<std::shared_ptr<Nameserver>> Nameserver::open(asio::io_context& context,
                                                           const std::string& address) {
  auto server = std::make_shared<AresNameserver>(context);
  if (const int status = server->start(address); status != ARES_SUCCESS)
    return base::Error{"cannot use the DNS server " + address + ": " + ares_strerror(status)};
  return std::shared_ptr<Nameserver>(std::move(server));
}

}  // namespace sallyport::resolver
