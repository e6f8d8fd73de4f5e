#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sallyport::runner::jobs {

/// The first key that one object of this valid JSON has twice. Boost.JSON silently keeps only the last.
std::optional<std::string> find_duplicate_key(std::string_view json);

}  // namespace sallyport::runner::jobs
