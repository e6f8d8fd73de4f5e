#pragma once

#include <stdexcept>
#include <string_view>

#include "base/result.hpp"

namespace sallyport::runner {

/// Thrown by a step that cannot be done, so that long sequences of syscalls stay linear and every owner
/// cleans up. Public functions catch it: it never leaves the library.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws "cannot `step`: cause".
[[noreturn]] inline void fail(std::string_view step, int code = errno) {
  const std::string action = "cannot " + std::string(step);
  throw Failure(code == 0 ? action : base::system_error(action, code).message);
}

template <typename T>
T must(T result, std::string_view step) {
  if (result < 0) fail(step);
  return result;
}

/// Runs `work`, and returns its value or its Failure.
template <typename Work>
auto catch_failure(Work work) -> base::Result<decltype(work())> {
  try {
    return work();
  } catch (const Failure& failure) {
    return base::Error{failure.what()};
  }
}

template <typename T>
T or_fail(base::Result<T> result) {
  if (!result) throw Failure(result.error().message);
  return *std::move(result);
}

}  // namespace sallyport::runner
