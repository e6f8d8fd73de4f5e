#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "base/result.hpp"

namespace sallyport::runner {

/// A thread that reads a non-blocking descriptor of events, and calls `on_event` after each read. It
/// ends with its owner.
std::jthread watch_descriptor(base::Fd events, std::function<void()> on_event);

/// A thread that calls `on_change` after any process writes to one of these files, or closes one that it had
/// open for writing. A process that dies closes its files.
base::Result<std::jthread> watch_files(const std::vector<std::string>& paths,
                                       std::function<void()> on_change);

}  // namespace sallyport::runner
