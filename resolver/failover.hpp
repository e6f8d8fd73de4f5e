#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "resolver/nameserver.hpp"

namespace sallyport::resolver {

/// Asks a list of servers, and takes the first answer. The next server is asked when one fails or is slow.
///
/// A server that stays wholly silent while a later one answers is demoted: queries start at the one that
/// answered. Answered questions are copied to it, one at a time, and it gets its place back when it answers.
class Failover {
 public:
  using After = std::function<void(std::chrono::milliseconds, std::function<void()>)>;

  /// `servers` is not empty, and in the order of preference. `after` runs work after a delay.
  Failover(const std::vector<std::shared_ptr<Nameserver>>& servers, After after);
  Failover(const Failover&) = delete;
  Failover& operator=(const Failover&) = delete;

  /// `done` is called once, and kept until every server that was asked for it has replied or timed out.
  void query(const std::string& name, RecordType type, std::function<void(Reply)> done);

  /// Whether no callback can reach it any more, so that it can be destroyed while its event loop runs.
  bool idle() const;

 private:
  struct Server {
    std::shared_ptr<Nameserver> nameserver;
    std::uint64_t answers = 0;
    bool probing = false;
  };
  struct Query;
  using QueryPtr = std::shared_ptr<Query>;

  void ask_next(const QueryPtr& query);
  void on_reply(const QueryPtr& query, std::size_t server, Reply reply);
  void note_answer(std::size_t server);
  void probe_demoted(const Query& query);

  std::vector<Server> servers_;
  After after_;
  /// Where queries start. The servers before it are demoted.
  std::size_t first_ = 0;
  std::size_t awaited_replies_ = 0;
};

}  // namespace sallyport::resolver
