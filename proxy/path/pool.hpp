#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "policy/policy.hpp"
#include "proxy/io/peer.hpp"

namespace sallyport::proxy {

/// A connection to an origin.
struct Upstream {
  Peer peer;
  /// The judged address that it leads to.
  base::IpAddress address;
  /// Whether it has been idle, so that the origin may have given up on it.
  bool reused = false;
};

/// One worker's idle connections to origins.
class Pool {
 public:
  explicit Pool(std::size_t capacity) : capacity_(capacity) {}

  /// `key` holds all that must be equal for two requests to share a connection, but for the address.
  void put(const std::string& key, std::unique_ptr<Upstream> upstream);
  /// A connection to one of the judged addresses, which will wake `user` from now on; or null.
  std::unique_ptr<Upstream> take(const std::string& key, const policy::Destination& destination,
                                 Wakeable& user);

  void drop_older_than(TimePoint time);
  void drop_keys_starting_with(std::string_view prefix);

 private:
  struct Idle;
  using Position = std::list<Idle>::iterator;
  using Shelves = std::unordered_map<std::string, std::vector<Position>>;

  struct Idle final : Wakeable {
    /// An origin has nothing to say on an idle connection but goodbye.
    void wake() override;

    Pool* pool = nullptr;
    Position position;
    Shelves::value_type* shelf = nullptr;
    std::unique_ptr<Upstream> upstream;
    TimePoint since;
  };

  std::unique_ptr<Upstream> remove(Position position);

  std::size_t capacity_;
  /// Oldest first.
  std::list<Idle> idle_;
  Shelves shelves_;
};

}  // namespace sallyport::proxy
