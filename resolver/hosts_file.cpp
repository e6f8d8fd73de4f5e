#include "resolver/hosts_file.hpp"

#include <fstream>
#include <sstream>

#include "base/text.hpp"

namespace sallyport::resolver {

std::vector<base::IpAddress> HostsFile::find(const std::string& name) {
  std::error_code missing;  // Then the time is a fixed one, and the table is empty.
  const auto changed = std::filesystem::last_write_time(path_, missing);
  if (std::exchange(changed_, changed) != changed) read();
  const auto found = addresses_.find(name);
  return found == addresses_.end() ? std::vector<base::IpAddress>() : found->second;
}

void HostsFile::read() {
  addresses_.clear();
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string word;
    words >> word;
    const auto address = base::IpAddress::parse(word);
    while (address && words >> word) {
      if (word.ends_with('.')) word.pop_back();
      addresses_[base::to_lower(word)].push_back(*address);
    }
  }
}

}  // namespace sallyport::resolver
