#pragma once

#include <deque>
#include <functional>
#include <thread>

#include "proxy/egress/worker.hpp"
#include "proxy/frontend/arrival.hpp"
#include "proxy/server/acceptor.hpp"

namespace sallyport::proxy {

/// The workers and their threads. The first one also accepts, and deals connections to all in turn.
class WorkerPool {
 public:
  WorkerPool(Services& services, const SnapshotPtr& snapshot, std::size_t workers);
  /// Cuts what is still open.
  ~WorkerPool();

  Worker& first() { return workers_.front(); }

  /// Runs `work` on each worker's thread, without waiting.
  void post_to_all(const std::function<void(Worker&)>& work);
  /// These two wait for it, so they are not for a worker's own thread.
  void run_on_all(const std::function<void(Worker&)>& work);
  void run_on_first(const std::function<void()>& work);

  /// On the first worker's thread, where the result has to be destroyed too. `job` may be null.
  std::unique_ptr<Acceptor> accept_on(base::Fd listener, ListenerKind kind, const std::shared_ptr<Job>& job);

 private:
  void deal(Arrival arrival);

  Services& services_;
  std::deque<Worker> workers_;
  std::vector<std::thread> threads_;
  std::size_t next_ = 0;
};

}  // namespace sallyport::proxy
