#pragma once

#include <list>
#include <memory>
#include <optional>

#include "proxy/path/worker.hpp"

namespace sallyport::proxy {

class Passage;

/// A connection that has just been accepted.
struct Arrival {
  base::Fd socket;
  base::Endpoint from;
  bool tls = false;
  /// The process has no descriptor to spare for it.
  bool unaffordable = false;
  std::shared_ptr<Job> job;
  /// Taken as it is accepted, so that connections are admitted in the order in which they came.
  Seat seat;
  Seat job_seat;
};

/// A tunnel whose contents are read as requests.
struct Enclosure {
  policy::Url origin;
  /// What its CONNECT paid. That is given back at the first request, so that one fetch is charged once.
  std::optional<RateShare> deposit;
  TimePoint opened;
  /// When its tunnel_time is up.
  TimePoint deadline;
};

/// One connection from a client, and who is on it.
class Client {
 public:
  Client(Worker& owner, Arrival arrival);
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// Whether the limit on connections leaves room for this one, if need be by evicting another.
  bool find_room();
  /// Counts the connection as a role's. False if the role has had its share, and the connection has to close.
  bool count_towards(RoleState& role);
  const RoleState* role() const { return role_; }
  bool over_share() const { return over_share_; }
  /// Judges what is under way by the worker's snapshot.
  bool still_allowed();

  /// A silent client owes us its next move, and may be evicted.
  void mark_silent();
  void mark_busy();
  TimePoint silent_since() const { return silent_since_; }

  Worker& worker;
  const std::shared_ptr<Job> job;

 private:
  // Released after the socket has closed, and before the job.
  Seat seat_;
  Seat job_seat_;

 public:
  Waiter waiter;
  Peer peer;
  const base::Endpoint address;
  policy::Identity identity;
  CertificateChain certificates;
  std::unique_ptr<Enclosure> enclosure;
  Passage* passage = nullptr;
  /// How long it may stay silent before its next request, in milliseconds.
  std::uint64_t idle_time;
  /// Nonzero once its connections to origins are not to be shared, as after a login with NTLM.
  std::uint64_t pool_owner = 0;

 private:
  const RoleState* role_ = nullptr;
  Seat role_seat_;
  bool over_share_ = false;
  std::list<Client*>* list_;
  std::list<Client*>::iterator position_;
  TimePoint silent_since_ = Clock::now();
};

}  // namespace sallyport::proxy
