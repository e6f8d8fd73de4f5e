#pragma once

#include <cstdint>
#include <string_view>

/// Messages for the operator, on standard error. Link `sallyport_log`.
///
/// Any thread may log, and none waits: a thread of the log's own does the writing. While standard error is
/// not read, the oldest lines are dropped and counted.
namespace sallyport::base::log {

void info(std::string_view message);
void warning(std::string_view message);
void error(std::string_view message);

/// Drops `info` messages from now on, without counting them.
void be_quiet();

/// Lines that were lost because standard error was stalled or closed.
std::uint64_t dropped_lines();

/// Waits until every line so far is written, but for half a second at most. `exit` calls this.
void flush();

}  // namespace sallyport::base::log
