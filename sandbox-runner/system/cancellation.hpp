#pragma once

#include <sys/eventfd.h>

#include <atomic>
#include <system_error>

#include "base/fd.hpp"

namespace sallyport::runner {

/// A request to stop, which can be waited for beside other descriptors. It is never withdrawn.
class Cancellation {
 public:
  Cancellation() {
    if (!event_) throw std::system_error(errno, std::generic_category(), "cannot create an event descriptor");
  }

  /// Safe from any thread, and from a signal handler.
  void request() {
    requested_ = true;
    ::eventfd_write(event_.get(), 1);
  }
  bool requested() const { return requested_; }
  /// Readable from the request on.
  int fd() const { return event_.get(); }

 private:
  std::atomic<bool> requested_ = false;
  base::Fd event_{::eventfd(0, EFD_CLOEXEC)};
};

}  // namespace sallyport::runner
