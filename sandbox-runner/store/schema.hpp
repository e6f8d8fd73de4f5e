#pragma once

#include <span>

namespace sallyport::runner::jobs {

/// The scripts that make the job store's tables. The schema's version is the number of them that it has had.
std::span<const char* const> schema_migrations();

}  // namespace sallyport::runner::jobs
