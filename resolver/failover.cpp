#include "resolver/failover.hpp"

#include <algorithm>
#include <utility>

namespace sallyport::resolver {
namespace {

constexpr std::chrono::milliseconds wait_for_one_server{700};

}  // namespace

struct Failover::Query {
  std::string name;
  RecordType type;
  std::function<void(Reply)> done;
  /// The server that is asked first, and how many answers it had given by then.
  std::size_t first;
  std::uint64_t answers_of_first;
  bool first_replied = false;
  std::size_t asked = 0;
  std::size_t failures = 0;
  bool answered = false;
};

Failover::Failover(const std::vector<std::shared_ptr<Nameserver>>& servers, After after)
    : after_(std::move(after)) {
  for (const auto& server : servers) servers_.push_back({server});
}

bool Failover::idle() const {
  return awaited_replies_ == 0 && std::ranges::none_of(servers_, &Server::probing);
}

void Failover::query(const std::string& name, RecordType type, std::function<void(Reply)> done) {
  ask_next(std::make_shared<Query>(Query{name, type, std::move(done), first_, servers_[first_].answers}));
}

void Failover::ask_next(const QueryPtr& query) {
  const std::size_t server = (query->first + query->asked) % servers_.size();
  ++query->asked;
  ++awaited_replies_;
  servers_[server].nameserver->query(query->name, query->type, [this, query, server](Reply reply) {
    --awaited_replies_;
    on_reply(query, server, std::move(reply));
  });
  if (query->asked == servers_.size()) return;
  after_(wait_for_one_server, [this, weak = std::weak_ptr(query), asked = query->asked] {
    const QueryPtr alive = weak.lock();
    if (alive && !alive->answered && alive->asked == asked) ask_next(alive);
  });
}

void Failover::on_reply(const QueryPtr& query, std::size_t server, Reply reply) {
  if (server == query->first) query->first_replied = true;
  if (!reply.failed) note_answer(server);
  if (query->answered) return;

  if (reply.failed) {
    ++query->failures;
    if (query->asked < servers_.size()) ask_next(query);
    if (query->failures == servers_.size()) query->done(std::move(reply));
    return;
  }

  query->answered = true;
  // One slow name does not demote a server that answers others: a client can choose such names.
  const bool first_is_silent =
      !query->first_replied && servers_[query->first].answers == query->answers_of_first;
  if (first_is_silent && first_ == query->first) first_ = server;
  if (server == query->first) probe_demoted(*query);
  query->done(std::move(reply));
}

void Failover::note_answer(std::size_t server) {
  ++servers_[server].answers;
  first_ = std::min(first_, server);
}

void Failover::probe_demoted(const Query& query) {
  for (std::size_t server = 0; server < first_; ++server) {
    if (std::exchange(servers_[server].probing, true)) continue;
    servers_[server].nameserver->query(query.name, query.type, [this, server](const Reply& reply) {
      servers_[server].probing = false;
      if (!reply.failed) note_answer(server);
    });
  }
}

}  // namespace sallyport::resolver
