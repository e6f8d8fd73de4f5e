#pragma once

#include <string_view>

/// Messages for the operator, on standard error. Workers never call these: a full pipe would stall them.
namespace sallyport::proxy::log {

void info(std::string_view message);
void warning(std::string_view message);
void error(std::string_view message);

/// Drops `info` messages from now on.
void be_quiet();

}  // namespace sallyport::proxy::log
