#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::runner {

/// One requirement a line, or an error for anything but NAME==VERSION with hashes: pip would obey an option
/// or a URL in the file.
base::Result<std::string> pinned_requirements(std::string_view text, const std::string& file);

}  // namespace sallyport::runner
