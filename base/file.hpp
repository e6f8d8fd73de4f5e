#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::base {

/// The whole file, or an error that names it. A file of more than `max_bytes` is refused.
Result<std::string> read_file(const std::string& path, std::size_t max_bytes);

/// Writes all of `bytes` to a blocking descriptor. On failure returns false and leaves the cause in errno.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

}  // namespace sallyport::base
