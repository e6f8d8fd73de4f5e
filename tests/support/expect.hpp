#pragma once

#include <gtest/gtest.h>

#include <string_view>

namespace sallyport::test {

inline testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

/// Succeeds when `result` is an error whose message holds `part`.
template <typename Result>
testing::AssertionResult fails_with(const Result& result, std::string_view part) {
  if (result) return testing::AssertionFailure() << "succeeded, but should fail with: " << part;
  return contains(result.error().message, part);
}

}  // namespace sallyport::test
