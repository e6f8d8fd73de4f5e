#pragma once

#include <span>
#include <string_view>

namespace sallyport::base {

/// Sends a line such as "READY=1" to systemd, if it started this process and asked for that.
void notify_service_manager(std::string_view state, std::span<const int> descriptors = {});

}  // namespace sallyport::base
