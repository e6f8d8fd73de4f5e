#pragma once

#include <span>
#include <string_view>

#include "base/fd.hpp"

namespace sallyport::base {

/// `type` is as for socket(2). On failure the result is empty, and the cause is in errno.
Fd connect_to_unix(std::string_view path, int type);

/// Sends one packet, with descriptors. On failure returns false and leaves the cause in errno.
bool send_packet(int socket, std::string_view text, std::span<const int> descriptors = {});

}  // namespace sallyport::base
