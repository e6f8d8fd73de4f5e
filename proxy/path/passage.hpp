#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "proxy/path/client.hpp"

namespace sallyport::proxy {

/// One request or tunnel on the one path out:
///
///     admit (role, name rules, quotas) -> locate (resolve, judge) -> connect -> count -> audit
///
/// Each step needs the one before. A step that fails records why, and returns false or null. However the
/// passage ends, its destructor writes the one audit line.
///
/// A reload moves an open passage to the new policy, so no reference to its terms may be held across a wait.
class Passage {
 public:
  /// A URL, and how far it has come. A followed redirect starts a new leg.
  struct Leg {
    SnapshotPtr snapshot;
    const policy::Role* role;
    policy::Request request;
    std::optional<policy::Grant> grant;
    std::optional<policy::Destination> destination;
  };

  explicit Passage(Client& client);
  ~Passage();
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;

  /// Names the request for the audit line, without admitting it.
  void attribute_to(policy::Request request);
  bool admit(policy::Request request);
  Task<bool> locate();
  /// A connection from the pool, or null. With `verify`, it asks the kernel whether that is still open.
  std::unique_ptr<Upstream> reuse(bool verify);
  /// A new connection, with verified TLS for an https URL.
  Task<std::unique_ptr<Upstream>> connect();
  /// Offers a connection to the pool.
  void release(std::unique_ptr<Upstream> upstream);

  /// Judges a tunnel again, now that it has turned out to carry neither TLS nor HTTP.
  bool admit_as_raw();
  /// Judges the target of a redirect as a new request. Null if it is refused.
  Task<std::unique_ptr<Leg>> judge_redirect(int status, policy::Request request);
  bool follow(int status, std::unique_ptr<Leg> leg);
  /// Judges it by the worker's snapshot, and moves it there if it is still allowed.
  bool recheck();

  /// Counts bytes to and from the origin. False if the job's budget does not cover them: do not pass them on.
  bool count(std::uint64_t up, std::uint64_t down);
  std::uint64_t bytes_up() const { return bytes_up_; }
  std::uint64_t bytes_down() const { return bytes_down_; }

  /// The first failure is the one that is reported. These return false.
  bool fail(policy::Refusal refusal);
  bool fail(policy::Reason reason, std::string_view detail = {});
  bool failed() const { return failure_ != nullptr; }
  policy::Reason reason() const { return failure_ ? failure_->reason : policy::Reason::none; }
  void set_status(int status) { status_ = static_cast<std::uint16_t>(status); }

  // These are valid once it has been admitted.
  const policy::Request& request() const { return leg_->request; }
  const policy::Grant& grant() const { return *leg_->grant; }
  const policy::Terms& terms() const { return grant().terms(); }
  const policy::Limits& limits() const { return lowered_limits_ ? *lowered_limits_ : grant().limits(); }
  /// Null unless the rule injects one.
  std::shared_ptr<const Credential> credential() const;
  /// When its whole time is up.
  TimePoint deadline() const {
    return after(start_, long_lived_ ? limits().tunnel_time : limits().total_time);
  }
  /// From now on it is timed as a tunnel.
  void make_long_lived() { long_lived_ = true; }

  std::uint64_t id() const { return id_; }
  std::size_t redirects() const { return hops_.size(); }
  RateShare rate_share() const { return rate_share_; }

 private:
  bool match(Leg& leg);
  Task<bool> locate(Leg& leg);
  void adopt_grant();
  bool take_quotas();
  const std::string& pool_key() const;
  void report();

  Client& client_;
  const std::uint64_t id_;
  const TimePoint start_ = Clock::now();
  std::unique_ptr<Leg> leg_;
  /// The leg that the client asked for, once a redirect has replaced it.
  std::unique_ptr<Leg> first_leg_;
  std::vector<Hop> hops_;
  std::unique_ptr<policy::Refusal> failure_;
  std::unique_ptr<policy::Limits> lowered_limits_;
  /// Null until a role is known.
  const RoleMetrics* metrics_ = nullptr;
  Seat seat_;
  RateShare rate_share_;
  std::uint64_t bytes_up_ = 0;
  std::uint64_t bytes_down_ = 0;
  std::optional<base::IpAddress> address_;
  policy::Reason would_deny_ = policy::Reason::none;
  std::uint16_t status_ = 0;
  bool long_lived_ = false;
  /// A tunnel whose bytes are passed on unread.
  bool opaque_ = false;
};

}  // namespace sallyport::proxy
