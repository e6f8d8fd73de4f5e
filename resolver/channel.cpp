#include "resolver/channel.hpp"

#include <thread>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/file.hpp"
#include "resolver/failover.hpp"
#include "resolver/resolv_conf.hpp"

namespace sallyport::resolver {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Addresses = std::vector<std::string>;

constexpr auto resolv_conf = "/etc/resolv.conf";
constexpr std::size_t max_resolv_conf_bytes = 1 << 20;
constexpr std::chrono::seconds reread_interval{1};

/// Empty if the file names none, or cannot be read.
Addresses configured_servers() {
  const auto text = base::read_file(resolv_conf, max_resolv_conf_bytes);
  return text ? nameservers_in(*text) : Addresses();
}

class AsioChannel final : public Channel {
 public:
  ~AsioChannel() override {
    context_.stop();
    if (thread_.joinable()) thread_.join();
  }

  base::Status start(Addresses servers) {
    follows_resolv_conf_ = servers.empty();
    if (servers.empty()) servers = configured_servers();
    if (servers.empty()) servers = {"127.0.0.1:53"};  // The default of resolv.conf(5).
    base::Status status = use(servers);
    if (status) thread_ = std::thread([this] { context_.run(); });
    return status;
  }

  void post(std::function<void()> work) override { asio::post(context_, std::move(work)); }

  void after(std::chrono::milliseconds delay, std::function<void()> work) override {
    auto timer = std::make_shared<asio::steady_timer>(context_, delay);
    timer->async_wait([timer, work = std::move(work)](boost::system::error_code) { work(); });
  }

  void query(const std::string& name, RecordType type, std::function<void(Reply)> done) override {
    if (follows_resolv_conf_ && Clock::now() >= next_read_) follow_resolv_conf();
    current_->query(name, type, std::move(done));
  }

 private:
  /// Servers that cannot be used are left out. It fails, and changes nothing, if that is all of them.
  base::Status use(const Addresses& addresses) {
    std::vector<std::shared_ptr<Nameserver>> servers;
    base::Status failure;
    for (const std::string& address : addresses) {
      if (auto server = Nameserver::open(context_, address)) {
        servers.push_back(*std::move(server));
      } else {
        failure = server.error();
      }
    }
    if (servers.empty()) return failure;
    if (current_) retired_.push_back(std::move(current_));
    current_ = std::make_unique<Failover>(servers, std::bind_front(&AsioChannel::after, this));
    addresses_ = addresses;
    return {};
  }

  /// While the file is missing, half written or unusable, the servers stay as they are.
  void follow_resolv_conf() {
    next_read_ = Clock::now() + reread_interval;
    std::erase_if(retired_, [](const auto& failover) { return failover->idle(); });
    const Addresses addresses = configured_servers();
    if (!addresses.empty() && addresses != addresses_) static_cast<void>(use(addresses));
  }

  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{context_.get_executor()};
  Addresses addresses_;
  std::unique_ptr<Failover> current_;
  /// Earlier servers, kept until their queries have ended.
  std::vector<std::unique_ptr<Failover>> retired_;
  bool follows_resolv_conf_ = false;
  Clock::time_point next_read_;
  std::thread thread_;
};

}  // namespace

base::Result<std::unique_ptr<Channel>> Channel::open(std::span<const base::Endpoint> servers) {
  Addresses addresses;
  for (const base::Endpoint& server : servers) addresses.push_back(server.to_string());
  auto channel = std::make_unique<AsioChannel>();
  if (const base::Status started = channel->start(std::move(addresses)); !started)
    return base::Error{started.error().message + "; check /etc/resolv.conf, or give --dns"};
  return std::unique_ptr<Channel>(std::move(channel));
}

}  // namespace sallyport::resolver
