#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/lru_cache.hpp"
#include "resolver/channel.hpp"
#include "resolver/fair_share.hpp"
#include "resolver/hosts_file.hpp"

namespace sallyport::resolver {

struct Answer {
  /// Both families.
  std::vector<base::IpAddress> addresses;
  /// Why there are none.
  std::string error;
  /// There was no room to start this look-up.
  bool overloaded = false;
};
using AnswerPtr = std::shared_ptr<const Answer>;

struct Options {
  std::string hosts_file = "/etc/hosts";
  std::size_t cache_size = 10'000;
  /// Look-ups that may be waiting for a server. One tenant can take half of them.
  std::size_t max_pending = 4'096;
  std::chrono::milliseconds deadline{5'000};
};

/// Names to addresses, for all workers together, so that a name is asked for once however many want it.
class Resolver {
 public:
  Resolver(std::unique_ptr<Channel> channel, const Options& options);

  /// The answer if it is at hand, or null. From any thread.
  AnswerPtr cached(std::string_view name, std::chrono::steady_clock::time_point now);

  /// Looks up a lower-case DNS name. From any thread; `done` runs on the resolver's.
  /// `tenant` stands for the role or job that asks. It may start a look-up only while it has fewer pending
  /// than there are free places, so a flood always leaves room for others.
  void resolve(std::string name, std::uint64_t tenant, std::function<void(AnswerPtr)> done);

  std::size_t cache_entries() const { return cache_.size(); }

 private:
  struct Lookup;
  using LookupPtr = std::shared_ptr<Lookup>;

  AnswerPtr answer_locally(const std::string& name);
  void start(const std::string& name, std::uint64_t tenant, std::function<void(AnswerPtr)> done);
  void on_reply(const LookupPtr& lookup, RecordType type, Reply reply);
  void conclude_after(const LookupPtr& lookup, std::chrono::milliseconds delay);
  void conclude(Lookup& lookup);

  Options options_;
  HostsFile hosts_;
  base::LruCache<AnswerPtr> cache_;
  /// It outlives every look-up, each of which holds a place in it.
  FairShare pending_;
  std::unordered_map<std::string, LookupPtr> awaited_;
  // Last, so that its thread stops first.
  std::unique_ptr<Channel> channel_;
};

}  // namespace sallyport::resolver
