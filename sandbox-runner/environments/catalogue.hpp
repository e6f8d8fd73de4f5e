#pragma once

#include <string>
#include <vector>

#include "sandbox-runner/jail/jailer.hpp"

/// Python packages, installed ahead of any job and kept under the digest of their files.
namespace sallyport::runner {

/// The interpreter of jobs, of the inspector and of every environment.
inline constexpr const char* python = "/usr/bin/python3";
/// Where a jail sees its environment.
inline constexpr const char* environment_mount = "/environment";

/// $SALLYPORT_CATALOGUE, or else a folder for root or for this user.
std::string default_catalogue();

struct Recipe {
  std::string name;
  std::string requirements_file;
  /// A folder of wheels, or else `network` and `index_url`.
  std::string wheels;
  std::optional<Network> network;
  std::string index_url;
  /// A PEM file, for an index with a private CA.
  std::string index_ca;
};

class Catalogue {
 public:
  struct Entry {
    std::string digest;
    std::vector<std::string> names;
    std::vector<std::string> packages;
  };

  explicit Catalogue(std::string folder) : folder_(std::move(folder)) {}

  /// Returns the digest. pip's output goes to `log`.
  base::Result<std::string> build(const Jailer& jailer, const Recipe& recipe, const Sink& log) const;
  base::Result<std::vector<Entry>> list() const;
  base::Result<std::string> digest_of(const std::string& name_or_digest) const;
  /// Fails, naming a file, unless the environment is exactly as it was built.
  base::Status verify(const std::string& digest) const;
  /// Verifies the environment, and gives it to a jail.
  base::Status mount(const std::string& digest, JailSpec& spec) const;

 private:
  base::Result<std::string> add(const Finished& installation, const std::string& draft) const;

  std::string folder_;
};

}  // namespace sallyport::runner
