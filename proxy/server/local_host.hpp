#pragma once

#include <set>

#include "base/fd.hpp"
#include "base/ip.hpp"

namespace sallyport::proxy {

/// The addresses of this machine's interfaces, which count as reserved however public they are.
base::Result<std::set<base::IpAddress>> own_addresses();

/// A non-blocking descriptor that becomes readable when those change.
base::Result<base::Fd> watch_own_addresses();

}  // namespace sallyport::proxy
