#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.hpp"

struct evp_md_ctx_st;

/// SHA-256 of files, as lower-case hex digits.
namespace sallyport::runner {

class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  /// Ends the computation.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

base::Result<std::string> hash_file(int file);
base::Result<std::string> hash_file(const std::string& path);

/// As `hash_file`, but remembered for as long as the file's inode and change time stay the same.
base::Result<std::string> cached_file_digest(const std::string& path);

}  // namespace sallyport::runner
