#pragma once

#include <gtest/gtest.h>

#include "base/crypto.hpp"
#include "sandbox-runner/files/durable.hpp"

namespace sallyport::test {

/// In memory, because the tests of the stores sync thousands of times.
struct TemporaryFolder {
  TemporaryFolder() { EXPECT_TRUE(runner::make_folders(path, 0700)); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { EXPECT_TRUE(runner::remove_tree(path)); }  // NOLINT(bugprone-exception-escape)

  void write(const std::string& name, std::string_view text) const {
    EXPECT_TRUE(runner::replace_file(path + "/" + name, 0600, text));
  }

  const std::string path = "/dev/shm/sallyport-" + base::random_hex(8);
};

}  // namespace sallyport::test
