#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/ip.hpp"

namespace sallyport::resolver {

/// /etc/hosts, read again whenever it has changed.
class HostsFile {
 public:
  explicit HostsFile(std::string path) : path_(std::move(path)) {}

  /// The addresses of every line that has this lower-case name.
  std::vector<base::IpAddress> find(const std::string& name);

 private:
  void read();

  std::string path_;
  std::filesystem::file_time_type changed_ = std::filesystem::file_time_type::max();
  std::unordered_map<std::string, std::vector<base::IpAddress>> addresses_;
};

}  // namespace sallyport::resolver
