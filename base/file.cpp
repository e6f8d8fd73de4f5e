#include "base/file.hpp"

#include <fcntl.h>

#include <array>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sallyport::base {

Result<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  const auto failure = [&](int code) { return system_error("cannot read " + printable(path), code); };
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return failure(errno);
  std::string content;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return failure(errno);
    content.append(block.data(), static_cast<std::size_t>(count));
    if (content.size() > max_bytes) {
      return Error{printable(path) + " is larger than the limit of " + format_size(max_bytes)};
    }
  }
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace sallyport::base
