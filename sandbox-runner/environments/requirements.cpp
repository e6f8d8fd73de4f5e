#include "sandbox-runner/environments/requirements.hpp"

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "sandbox-runner/files/names.hpp"

namespace sallyport::runner {
namespace {

using base::quote;

bool holds_only(std::string_view text, std::string_view extra) {
  return !text.empty() &&
         std::ranges::all_of(text, [&](char c) { return base::is_alnum(c) || extra.find(c) != extra.npos; });
}

/// Why a requirement is refused; empty if it is not.
std::string objection(std::string_view line) {
  const std::size_t options = line.find(" -");
  std::string_view version = line.substr(0, options);
  version =
      base::take_until(version, ';');  // What follows is a marker, which can only leave the package out.
  const std::string_view name = base::trim(base::take_until(version, '='));
  if (!holds_only(name, "._-[], ") || !base::is_alnum(name[0]) || !version.starts_with('=') ||
      !holds_only(base::trim(version.substr(1)), ".+!_-")) {
    return "is not pinned as NAME==VERSION; options, paths and URLs are not accepted";
  }
  if (options == line.npos) return "has no --hash=sha256:...; `pip hash WHEEL` prints one";
  for (const std::string_view word : base::split(line.substr(options), ' ')) {
    if (word.empty() || (word.starts_with("--hash=sha256:") && is_digest(word.substr(14)))) continue;
    return "has " + quote(word) + ", where only --hash=sha256: and 64 hex digits may stand";
  }
  return "";
}

}  // namespace

base::Result<std::string> pinned_requirements(std::string_view text, const std::string& file) {
  std::string clean = base::yaml::normalise(text) + "\n";
  std::ranges::replace(clean, '\t', ' ');
  std::string all;
  std::string requirement;
  int number = 0;
  for (std::string_view line : base::split(clean, '\n')) {
    ++number;
    line = base::trim(base::take_until(line, '#'));
    const bool continues = line.ends_with('\\');
    requirement.append(line.substr(0, line.size() - (continues ? 1 : 0))).append(" ");
    if (continues) continue;
    const std::string whole(base::trim(std::exchange(requirement, "")));
    if (whole.empty()) continue;
    const bool plain =
        std::ranges::all_of(whole, [](char c) { return base::is_ascii(c) && !base::is_control(c); });
    if (const std::string why = plain ? objection(whole) : "is not plain ASCII text"; !why.empty()) {
      return base::Error{base::printable(file) + ":" + std::to_string(number) + ": " + quote(whole) + " " +
                         why};
    }
    all += whole + "\n";
  }
  if (all.empty()) return base::Error{base::printable(file) + " lists no requirement"};
  return all;
}

}  // namespace sallyport::runner
