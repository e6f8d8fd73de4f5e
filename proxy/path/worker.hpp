#pragma once

#include <list>
#include <string>

#include "proxy/io/pipes.hpp"
#include "proxy/path/job.hpp"
#include "proxy/path/pool.hpp"
#include "proxy/path/services.hpp"
#include "proxy/path/snapshot.hpp"

namespace sallyport::proxy {

class Client;

/// One event loop with its connections. Other threads may only post to `loop`.
class Worker {
 public:
  Worker(Services& shared, SnapshotPtr first, std::size_t pool_capacity);

  /// Runs until `stop`, and then until the last connection has closed.
  void run();

  const SnapshotPtr& snapshot() const { return snapshot_; }
  /// Puts a snapshot in force, and closes the connections that it refuses.
  void install(SnapshotPtr next);
  void end_job(const Job& job);
  /// From now on connections close when their request is done.
  void drain();
  bool draining() const { return draining_; }
  void stop();
  bool stopped() const { return stopped_; }

  /// Closes the connection that has kept us waiting for longest, if there is one that has had fair time.
  bool evict_one(const RoleState* only_of = nullptr);
  /// Frees what descriptors it can, when the process has run out.
  void make_room();

  std::uint64_t next_id();
  void audit(const Record& record);

  Services& services;
  Loop loop;
  Pool pool;
  Pipes pipes;

 private:
  friend class Client;

  template <typename Visit>
  void for_each_client(Visit visit);
  Detached keep_house();
  void flush_audit();

  SnapshotPtr snapshot_;
  /// Clients that owe us a request, longest wait first, and the others.
  std::list<Client*> silent_;
  std::list<Client*> busy_;
  std::string audit_lines_;
  std::uint64_t last_id_;
  Waiter housekeeping_;
  bool draining_ = false;
  bool stopped_ = false;
};

/// How the pool keys of a job's connections start, or of those that belong to none.
std::string_view pool_prefix(const Job* const& job);

}  // namespace sallyport::proxy
