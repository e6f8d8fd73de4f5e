#include <boost/json/stream_parser.hpp>

#include "base/yaml.hpp"
#include "policy/import/draft.hpp"

namespace sallyport::policy {
namespace {

namespace json = boost::json;
using base::Error;
using base::printable;
using base::quote;

base::Result<json::value> parse_json(std::string_view source, const std::string& file) {
  const std::string text = base::yaml::normalise(source);
  json::stream_parser parser({}, {.allow_comments = true, .allow_trailing_commas = true});
  json::error_code error;
  const std::size_t read = parser.write(text, error);
  if (!error) parser.finish(error);
  if (!error) return parser.release();
  const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, read), '\n');
  return Error{printable(file) + ":" + std::to_string(line) + ": this is not valid JSON in UTF-8 (" +
               error.message() + ")"};
}

base::Result<std::vector<std::string>> read_domains(const json::object& network, const std::string& key,
                                                    const std::string& file) {
  std::vector<std::string> domains;
  const json::value* list = network.if_contains(key);
  if (list == nullptr) return domains;
  if (!list->is_array() || !std::ranges::all_of(list->get_array(), &json::value::is_string))
    return Error{printable(file) + ": network." + key + " has to be a list of strings"};
  for (const json::value& item : list->get_array()) domains.emplace_back(item.get_string());
  return domains;
}

void note_other_keys(Draft& draft, const json::object& settings, const json::object& network) {
  for (const auto& [key, value] : settings) {
    if (key != "network")
      draft.note(quote(key) + " is left out: a policy covers only the network; see 'sallyport-runner run'");
  }
  for (const auto& [key, value] : network) {
    if (key != "allowedDomains" && key != "deniedDomains")
      draft.note(quote("network." + std::string(key)) + " is left out: a policy has nothing like it");
  }
}

/// In srt any entry may match. Here the most specific host decides, so it has to repeat the wider ones'
/// ports.
void add_entries(DraftList& allow, const std::vector<ForeignEntry>& entries) {
  std::map<std::string, std::set<std::uint16_t>, std::less<>> ports;
  for (const ForeignEntry& entry : entries) ports[entry.key()].insert(entry.port);
  std::set<std::string> written;
  for (ForeignEntry entry : entries) {
    const std::string key = entry.key();
    if (!written.insert(key).second) continue;
    std::set<std::uint16_t> all = ports[key];
    for (const std::string_view wider : wider_keys(key)) {
      if (const auto found = ports.find(wider); found != ports.end())
        all.insert(found->second.begin(), found->second.end());
    }
    for (const std::uint16_t port : all) {
      if (all.contains(0) && (port == 80 || port == 443)) continue;
      entry.port = port;
      allow.add(entry.to_yaml(), ports[key].contains(port) ? "" : "a wider entry allowed this");
    }
  }
}

}  // namespace

base::Result<Imported> import_srt(std::string_view source, const std::string& file) {
  const auto settings = parse_json(source, file);
  if (!settings) return settings.error();
  const json::value* network =
      settings->is_object() ? settings->get_object().if_contains("network") : nullptr;
  if (network == nullptr || !network->is_object())
    return Error{printable(file) + R"(: expected settings like {"network": {"allowedDomains": [...]}})"};
  const auto allowed = read_domains(network->get_object(), "allowedDomains", file);
  if (!allowed) return allowed.error();
  const auto denied = read_domains(network->get_object(), "deniedDomains", file);
  if (!denied) return denied.error();

  Draft draft(file, "sandbox-runtime settings");
  draft.note("a name that resolves to a private address is refused, unless its rule has allow_addresses");
  note_other_keys(draft, settings->get_object(), network->get_object());
  bool denies_all = false;
  for (const std::string& text : *denied) {
    if (text == "*") {
      denies_all = true;
    } else if (const base::Status status = draft.deny(file, text); !status) {
      return status.error();
    }
  }
  DraftList allow;
  if (denies_all) draft.note("deniedDomains has '*', which beats every allow, so nothing is allowed");
  std::vector<ForeignEntry> entries;
  std::set<std::uint16_t> wildcard_ports;
  for (const std::string& text : *allowed) {
    if (denies_all) {
      draft.leave_out(allow, file, text, "everything is denied");
    } else if (auto entry = draft.read_allowed(allow, file, text, true)) {
      if (entry->wildcard) wildcard_ports.insert(entry->port);
      entries.push_back(*std::move(entry));
    }
  }
  // Each is repeated for every entry below it.
  if (wildcard_ports.size() > 32)
    return Error{printable(file) + ": the wildcards name more than the limit of 32 different ports"};
  add_entries(allow, entries);
  return draft.finish("roles:\n  default:\n" + allow.to_yaml("    ", "allow"));
}

}  // namespace sallyport::policy
