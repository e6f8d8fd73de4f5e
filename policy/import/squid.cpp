#include "base/yaml.hpp"
#include "policy/import/draft.hpp"

namespace sallyport::policy {
namespace {

/// Why a line shows that the file is no list at all, or empty.
std::string_view wrong_kind_of_file(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) return "this is not text; save the file as UTF-8";
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  if (word.size() < line.size() && (word == "acl" || word == "http_access" || word == "http_port"))
    return "this is squid.conf; give the file that a dstdomain ACL names, with one name a line";
  return {};
}

void read_name(Draft& draft, DraftList& allow, const std::string& place, std::string_view name,
               std::string_view comment) {
  if (name.starts_with('*'))
    return draft.leave_out(allow, place, name,
                           "Squid has no * wildcard, so it never matched; it writes .name");
  const bool with_subdomains = name.starts_with('.');
  auto entry = draft.read_allowed(allow, place, name.substr(with_subdomains ? 1 : 0), false);
  if (!entry) return;
  if (with_subdomains && (entry->wildcard || entry->host.address()))
    return draft.leave_out(allow, place, name, "it is neither a name nor a whole address");
  allow.add(entry->to_yaml(), comment);
  entry->wildcard = with_subdomains;
  allow.add(entry->to_yaml());
}

}  // namespace

base::Result<Imported> import_squid(std::string_view source, const std::string& file) {
  Draft draft(file, "a Squid dstdomain list");
  draft.note("a name that resolves to a private address is refused, unless its rule has allow_addresses");
  draft.note(
      "the list is taken as an allowlist for every client; squid.conf's other conditions are not read");
  const std::string text = base::yaml::normalise(source);
  DraftList allow;
  std::size_t number = 0;
  bool has_entries = false;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = base::trim(base::take_until(rest, '\n'));
    const std::string place = file + ":" + std::to_string(++number);
    if (const std::string_view why = wrong_kind_of_file(line); !why.empty())
      return base::Error{base::printable(place) + ": " + std::string(why)};
    const std::string_view name = base::trim(base::take_until(line, '#'));
    const std::string_view comment = base::trim(line);
    has_entries |= !name.empty();
    if (!name.empty()) {
      read_name(draft, allow, place, name, comment);
    } else if (!comment.empty()) {
      allow.add_comment(comment);
    }
  }
  if (!has_entries) return base::Error{base::printable(file) + " holds no names"};
  auto imported = draft.finish("roles:\n  default:\n" + allow.to_yaml("    ", "allow"));
  if (imported && allow.empty())
    return base::Error{"no line can be imported. The last: " + imported->notes.back()};
  return imported;
}

}  // namespace sallyport::policy
