#include "base/log.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>

namespace sallyport::base {
namespace {

// Each case runs in a child process, whose standard error and exit are what is tested.

/// Returns the end to read.
int send_standard_error_to_a_pipe() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) < 0 || ::dup2(ends[1], STDERR_FILENO) < 0) std::abort();
  return ends[0];
}

TEST(LogDeathTest, EveryLineIsOutAtExit) {
  const auto program = [] {
    log::info("first");
    log::be_quiet();
    log::info("hidden");
    for (int line = 0; line < 100; ++line) log::warning("again");
    log::error("last {}");
    std::exit(static_cast<int>(log::dropped_lines()));
  };
  EXPECT_EXIT(
      program(), testing::ExitedWithCode(0),
      "^[-0-9]{10}T[:.0-9]{12}Z info: first\n([^ ]* warning: again\n){100}[^ ]* error: last \\{\\}\n$");
}

TEST(LogDeathTest, AStalledReaderCostsLinesAndHoldsNothingUp) {
  const auto program = [] {
    ::alarm(60);
    send_standard_error_to_a_pipe();
    for (int line = 0; line < 20'000; ++line) log::info("nobody reads this");
    std::exit(log::dropped_lines() > 10'000 ? 0 : 1);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

TEST(LogDeathTest, AReaderThatHasGoneCostsLinesAndEndsNothing) {
  const auto program = [] {
    ::close(send_standard_error_to_a_pipe());
    log::info("nobody can read this");
    while (log::dropped_lines() == 0) log::flush();
    std::exit(static_cast<int>(log::dropped_lines()));
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace sallyport::base
