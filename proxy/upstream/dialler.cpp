#include "proxy/upstream/dialler.hpp"

#include "proxy/http/serialise.hpp"
#include "proxy/upstream/lookup.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;
using base::Endpoint;
using policy::Reason;

/// RFC 8305, section 5.
constexpr auto attempt_delay = 250ms;
/// A name can have hundreds of silent addresses, and each attempt holds a descriptor.
constexpr std::size_t most_attempts_at_once = 4;
constexpr auto least_time_for_parent = 3s;

std::string_view proxy_error_of(int code) {
  if (code == ECONNREFUSED) return "connection_refused";
  if (code == ETIMEDOUT) return "connection_timeout";
  return code == ENETUNREACH || code == EHOSTUNREACH ? "destination_ip_unroutable" : "";
}

Failure connect_failure(const Endpoint& endpoint, int code) {
  const bool ours = code == EMFILE || code == ENFILE || code == ENOBUFS || code == ENOMEM;
  return failure({.reason = ours ? Reason::overloaded : Reason::connect_failed,
                  .detail = base::system_error("cannot connect to " + endpoint.to_string(), code).message,
                  .address = endpoint.address},
                 proxy_error_of(code));
}

/// Connection attempts under way, of which the first to succeed wins.
class Race {
 public:
  Race(Waiter& waiter, std::span<const Endpoint> endpoints) : waiter_(waiter), untried_(endpoints) {}

  /// Returns the winner, if there is one by now.
  std::unique_ptr<OriginConnection> advance(TimePoint now) {
    while (true) {
      if (auto winner = check_attempts(now)) return winner;
      if (untried_.empty() || now < next_start_) return nullptr;
      if (add_attempt(untried_.front())) next_start_ = now + attempt_delay;
      untried_ = untried_.subspan(1);
    }
  }

  bool lost() const { return attempts_.empty(); }
  TimePoint next_start() const { return untried_.empty() ? never : next_start_; }
  const Failure& cause() const { return cause_; }

 private:
  struct Attempt {
    std::unique_ptr<Socket> socket;
    Endpoint endpoint;
  };

  std::unique_ptr<OriginConnection> check_attempts(TimePoint now) {
    for (auto attempt = attempts_.begin(); attempt != attempts_.end();) {
      const int code = attempt->socket->connect(attempt->endpoint);
      if (code == 0) {
        return std::make_unique<OriginConnection>(
            OriginConnection{Connection(std::move(attempt->socket)), attempt->endpoint.address});
      }
      if (code == EINPROGRESS) {
        ++attempt;
        continue;
      }
      note(attempt->endpoint, code);
      attempt = attempts_.erase(attempt);
      next_start_ = now;
    }
    return nullptr;
  }

  bool add_attempt(const Endpoint& endpoint) {
    const int family = endpoint.address.is_v4() ? AF_INET : AF_INET6;
    base::Fd fd(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!fd || !set_no_delay(fd.get())) {
      note(endpoint, errno);
      return false;
    }
    // The earliest attempts stay, since a distant server may simply be slow.
    if (attempts_.size() == most_attempts_at_once) attempts_.pop_back();
    attempts_.push_back({std::make_unique<Socket>(waiter_.context(), std::move(fd), waiter_), endpoint});
    return true;
  }

  /// That a machine has no route for one family says less than any other failure.
  void note(const Endpoint& endpoint, int code) {
    if (!cause_ || code != ENETUNREACH) cause_ = connect_failure(endpoint, code);
  }

  Waiter& waiter_;
  std::span<const Endpoint> untried_;
  std::vector<Attempt> attempts_;
  TimePoint next_start_;
  Failure cause_;
};

Awaitable<Dialled> connect_to_any(Waiter& waiter, std::span<const Endpoint> endpoints, TimePoint deadline) {
  Race race(waiter, endpoints);
  for (TimePoint now = Clock::now(); now < deadline && !waiter.interrupted(); now = Clock::now()) {
    if (auto winner = race.advance(now)) co_return std::move(winner);
    if (race.lost()) co_return race.cause();
    co_await waiter.wait(std::min(deadline, race.next_start()));
  }
  co_return waiter.failure("while connecting to " + endpoints.front().to_string());
}

/// The parent is given the pinned address, never the name, which it might resolve differently.
Awaitable<Dialled> ask_parent(const ParentProxy& parent, std::span<const Endpoint> parent_endpoints,
                              Waiter& waiter, Endpoint target, TimePoint deadline) {
  Dialled dialled = co_await connect_to_any(waiter, parent_endpoints, deadline);
  if (!dialled) co_return failure(dialled.error()->reason, "the upstream proxy: " + dialled.error()->detail);
  (*dialled)->address = target.address;
  Connection& connection = (*dialled)->connection;
  connection.output() = http::connect_request(target.to_string(), parent.authorization);

  http::HeadScanner scanner;
  auto status = http::HeadScanner::Status::incomplete;
  while (status == http::HeadScanner::Status::incomplete && !connection.input_over()) {
    connection.flush();
    const bool in_time = co_await waiter.next_round(connection.fill(), deadline);
    if (!in_time) co_return waiter.failure("while waiting for the upstream proxy");
    status = scanner.scan(connection.input());
  }
  http::ResponseHead head;
  if (status != http::HeadScanner::Status::complete ||
      !head.parse(connection.input().substr(0, scanner.size()), "CONNECT")) {
    co_return failure(Reason::connect_failed, "the upstream proxy did not answer in HTTP");
  }
  if (head.status() / 100 != 2) {
    co_return failure(Reason::connect_failed, "the upstream proxy answered " + std::to_string(head.status()) +
                                                  " to CONNECT " + target.to_string());
  }
  connection.consume(scanner.size());
  co_return std::move(dialled);
}

Awaitable<Dialled> dial_through(const ParentProxy& parent, Network& network, Waiter& waiter,
                                std::span<const Endpoint> targets, TimePoint deadline) {
  const auto answer = co_await look_up(network, waiter, parent.authority.host, deadline);
  if (!answer) co_return answer.error();
  std::vector<Endpoint> parent_endpoints;
  for (const base::IpAddress& address : (*answer)->addresses)
    parent_endpoints.push_back({address, parent.authority.port});

  for (;; targets = targets.subspan(1)) {
    const TimePoint now = Clock::now();
    const auto share =
        std::max<Clock::duration>((deadline - now) / std::ssize(targets), least_time_for_parent);
    Dialled dialled = co_await ask_parent(parent, parent_endpoints, waiter, targets.front(),
                                          std::min(deadline, now + share));
    if (dialled || targets.size() == 1 || waiter.interrupted() || Clock::now() >= deadline)
      co_return std::move(dialled);
  }
}

bool bypasses(const ParentProxy& parent, std::span<const Endpoint> endpoints) {
  return std::ranges::all_of(endpoints, [&](const Endpoint& endpoint) {
    return std::ranges::any_of(parent.bypass,
                               [&](const base::IpRange& range) { return range.contains(endpoint.address); });
  });
}

}  // namespace

Awaitable<Dialled> dial(Network& network, Waiter& waiter, const policy::Destination& destination,
                        TimePoint deadline) {
  const std::optional<ParentProxy>& parent = network.parent;
  if (!parent || bypasses(*parent, destination.endpoints()))
    return connect_to_any(waiter, destination.endpoints(), deadline);
  return dial_through(*parent, network, waiter, destination.endpoints(), deadline);
}

}  // namespace sallyport::proxy
