#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::runner::commands {

/// Writes a line to standard output.
base::Status print(const std::string& line);

/// The same for JSON, with the characters that a terminal would obey escaped.
base::Status print_json(std::string_view json);

}  // namespace sallyport::runner::commands
