#pragma once

#include <utility>

#include "base/result.hpp"

// These keep a long sequence of steps that can each fail as linear as it reads. The caller's own error
// type may be one that converts from the step's.

/// Returns from the calling function if the Result `expression` is an error.
#define RETURN_IF_ERROR(expression)                                               \
  do {                                                                            \
    if (const auto checked_ = (expression); !checked_) return {checked_.error()}; \
  } while (false)

/// The same, and otherwise moves the value into `target`, which may be a declaration.
#define ASSIGN_OR_RETURN(target, expression) \
  SALLYPORT_ASSIGN_OR_RETURN(SALLYPORT_CONCAT(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define SALLYPORT_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result) return {result.error()};                        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define SALLYPORT_CONCAT(a, b) SALLYPORT_CONCAT_TOKENS(a, b)
#define SALLYPORT_CONCAT_TOKENS(a, b) a##b
