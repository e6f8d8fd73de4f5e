#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "proxy/path/services.hpp"
#include "proxy/server/acceptor.hpp"

namespace sallyport::proxy {

/// Serves /metrics, /healthz and /readyz on a thread of its own, so that a busy worker fails no probe and a
/// large scrape delays no request.
class Admin {
 public:
  Admin(Services& services, base::Fd listener);
  ~Admin();

  void set_draining() { draining_ = true; }

 private:
  Detached serve(base::Fd socket);
  std::string answer(std::string_view request);
  void stop_when_idle();

  Services& services_;
  std::atomic<bool> draining_ = false;
  Loop loop_;
  std::unique_ptr<Acceptor> acceptor_;
  /// Oldest first.
  std::list<Waiter> visitors_;
  std::thread thread_;
};

}  // namespace sallyport::proxy
