#pragma once

#include <list>

#include "proxy/server/listeners.hpp"
#include "proxy/server/worker_pool.hpp"

namespace sallyport::proxy {

/// Serves the control socket: attaches jails for runners, and hands the listeners to a successor.
/// It is used on the first worker's thread, and has to outlive that.
class Control {
 public:
  /// `listeners` are the server's, which closes them on that thread too. `retire` starts its drain.
  Control(WorkerPool& workers, const std::vector<Listener>& listeners, std::function<void()> retire)
      : workers_(workers), listeners_(listeners), retire_(std::move(retire)) {}

  /// `on_close` runs when the peer has gone and its job's connections are closed.
  void serve(base::Fd socket, std::function<void()> on_close = {});
  void close_all();

  /// From any thread.
  std::int64_t attached_jobs() const { return *attached_jobs_; }

 private:
  class Peer;

  Awaitable<> run(base::Fd socket, std::function<void()> on_close);

  WorkerPool& workers_;
  const std::vector<Listener>& listeners_;
  std::function<void()> retire_;
  std::list<Peer*> peers_;
  const Counter attached_jobs_ = make_counter();
};

}  // namespace sallyport::proxy
