#pragma once

#include "sandbox-runner/service/service.hpp"

namespace sallyport::runner {

/// Relative paths in `text` start from the folder of `path`. The other files that it reads, or tries to, are
/// added to `files_read`.
base::Result<Service> parse_service(std::string_view text, const std::string& path,
                                    Names* files_read = nullptr);

}  // namespace sallyport::runner
