#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox-runner/system/failure.hpp"
#include "sandbox-runner/system/os.hpp"

/// Files that have to outlive a crash. Every function throws a Failure.
namespace sallyport::runner {

/// Runs work that yields no value, and returns its Failure if it has one.
template <typename Work>
base::Status attempt(Work work) {
  return catch_failure([&] {
    work();
    return std::monostate();
  });
}

/// With its missing parents. Only the last folder gets `mode`, whatever the umask.
void make_folders(const std::string& path, mode_t mode);
/// Empty for a folder that does not exist.
std::vector<std::string> names_in(const std::string& folder);
/// Gives a file or folder its final mode, and returns once it is on the disk.
void settle(const std::string& path, mode_t mode);
/// Replaces `path` whole and returns once it is on the disk.
void write_durably(const std::string& path, std::string_view bytes, mode_t mode = 0444);
/// Follows no link, and removes read-only folders too.
void remove_tree(const std::string& path);

/// The SHA-256 of a regular file. It is remembered for as long as the file's inode and change time stay.
std::string file_digest(const std::string& path);
/// The file's bytes, but only if they have this SHA-256.
std::string read_verified(const std::string& path, std::string_view sha256);

}  // namespace sallyport::runner
