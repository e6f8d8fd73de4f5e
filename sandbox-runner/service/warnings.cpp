#include "sandbox-runner/service/warnings.hpp"

#include <chrono>
#include <mutex>
#include <set>

#include "base/log.hpp"

namespace sallyport::runner {

void warn_without_repeating(const std::string& line) {
  static std::mutex mutex;
  static std::chrono::steady_clock::time_point since;
  static std::set<std::string> logged;

  const std::scoped_lock lock(mutex);
  if (const auto now = std::chrono::steady_clock::now(); now - since > std::chrono::minutes(1)) {
    logged.clear();
    since = now;
  }
  if (logged.insert(line).second) base::log::warning(line);
}

}  // namespace sallyport::runner
