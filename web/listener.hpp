#pragma once

#include "base/fd.hpp"
#include "base/ip.hpp"
#include "base/result.hpp"

namespace sallyport::web {

struct Listener {
  base::Fd socket;
  /// With the port that the kernel chose, if 0 was asked for.
  base::Endpoint endpoint;
};

base::Result<Listener> listen_on(const base::Endpoint& endpoint);

}  // namespace sallyport::web
