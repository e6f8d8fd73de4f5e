#pragma once

#include <string>

namespace sallyport::runner {

/// Logs a warning, unless the same one was logged within about a minute. A fault that lasts is met at every
/// request and every retry.
void warn_without_repeating(const std::string& line);

}  // namespace sallyport::runner
