#include "sandbox-runner/commands/output.hpp"

#include <array>
#include <cstdio>

#include "base/file.hpp"
#include "base/text.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner::commands {
namespace {

/// JSON leaves DEL, C1 controls and direction marks as they are. This is the length in UTF-8 of a character
/// that starts as one of those does, or else 0.
std::size_t suspect_length(char lead) {
  switch (static_cast<unsigned char>(lead)) {
    case 0x7f: return 1;
    case 0xc2: return 2;
    case 0xe2: return 3;
    default: return 0;
  }
}

std::string to_json_escape(std::string_view character) {
  unsigned code = character.size() == 1 ? character[0] : character[0] & 0x0f;
  for (const char next : character.substr(1)) code = code << 6 | (next & 0x3f);
  std::array<char, 12> escape{};
  std::snprintf(escape.data(), escape.size(), "\\u%04x", code);
  return escape.data();
}

}  // namespace

base::Status print(const std::string& line) {
  if (!base::write_all(STDOUT_FILENO, line + "\n")) return cannot("write to standard output");
  return {};
}

base::Status print_json(std::string_view json) {
  std::string safe;
  while (!json.empty()) {
    const std::string_view character = json.substr(0, suspect_length(json.front()));
    if (character.empty() || base::printable(character) == character) {
      safe += json.front();
      json.remove_prefix(1);
    } else {
      safe += to_json_escape(character);
      json.remove_prefix(character.size());
    }
  }
  return print(safe);
}

}  // namespace sallyport::runner::commands
