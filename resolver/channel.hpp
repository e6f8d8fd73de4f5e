#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/ip.hpp"
#include "resolver/reply.hpp"

namespace sallyport::resolver {

/// The DNS servers, and an event loop for them on a thread of its own. Every callback runs on that thread.
class Channel {
 public:
  /// With no `servers`, those of /etc/resolv.conf are used, and changes to it are followed.
  static base::Result<std::unique_ptr<Channel>> open(std::span<const base::Endpoint> servers);
  /// Stops the thread. Callbacks that have not run are dropped.
  virtual ~Channel() = default;

  /// From any thread.
  virtual void post(std::function<void()> work) = 0;

  // These two only from the channel's thread. Neither calls back before it returns.
  /// Asks for the name as it is, with no search domains, and over TCP if the reply is truncated. `done` is
  /// called once, and kept until no server is being asked any more.
  virtual void query(const std::string& name, RecordType type, std::function<void(Reply)> done) = 0;
  virtual void after(std::chrono::milliseconds delay, std::function<void()> work) = 0;
};

}  // namespace sallyport::resolver
