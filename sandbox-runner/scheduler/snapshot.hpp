#pragma once

#include <stop_token>

#include "sandbox-runner/jobs/job.hpp"

namespace sallyport::runner::jobs {

/// Copies the input `id` to `path`, a block at a time, and returns its SHA-256.
OrRefusal<std::string> take_snapshot(const Service& service, const std::string& id, const std::string& path,
                                     const std::stop_token& stop);

}  // namespace sallyport::runner::jobs
