#include "policy/rules.hpp"

namespace sallyport::policy {

bool overlap(const Ports& a, const Ports& b) {
  return std::ranges::any_of(a, [&](PortRange x) {
    return std::ranges::any_of(b, [&](PortRange y) { return x.first <= y.last && y.first <= x.last; });
  });
}

std::string format_ports(const Ports& ports) {
  std::vector<std::string> parts;
  for (const auto [first, last] : ports) {
    parts.push_back(std::to_string(first) + (first == last ? "" : "-" + std::to_string(last)));
  }
  return base::join(parts, ", ");
}

std::vector<std::string_view> wider_keys(std::string_view key) {
  std::vector<std::string_view> keys;
  for (std::size_t dot = key.find('.', 1); dot != std::string_view::npos; dot = key.find('.', dot + 1))
    keys.push_back(key.substr(dot));
  return keys;
}

bool is_role_name(std::string_view name) {
  const auto fits = [](char c) { return base::is_alnum(c) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name.size() <= 128 && std::ranges::all_of(name, fits);
}

bool Rule::covers(std::uint16_t port) const {
  return std::ranges::any_of(ports(),
                             [&](PortRange range) { return range.first <= port && port <= range.last; });
}

void Role::build_indexes() {
  // An index for each of very many plain hosts would only cost memory.
  constexpr std::size_t few_entries = 4;
  for (RuleSettings& rule : settings) {
    if (!rule.paths) continue;
    for (const PathPattern& pattern : *rule.paths) rule.path_ids.push_back(paths.add(pattern));
    std::ranges::sort(rule.path_ids);
  }
  for (const auto& [key, entries] : hosts) {
    if (entries.size() <= few_entries) continue;
    RuleIndex& alternatives = host_indexes[key];
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Rule rule{&entries[i], entries[i].settings, entries[i].order};
      alternatives.add(i, *rule.settings, format_ports(rule.ports()));
    }
  }
  for (std::size_t i = 0; i < lists.size(); ++i)
    list_indexes[lists[i].hosts].add(i, *lists[i].settings, format_ports(lists[i].settings->ports));
}

std::vector<Rule> Role::rules_for(std::string_view key) const {
  std::vector<Rule> rules;
  if (const auto own = hosts.find(key); own != hosts.end()) {
    for (const HostEntry& entry : own->second) rules.push_back({&entry, entry.settings, entry.order});
  }
  for (const ListUse& list : lists) {
    const auto listed = list.hosts->find(key);
    if (listed == list.hosts->end()) continue;
    for (const HostEntry& entry : listed->second) {
      rules.insert(std::ranges::upper_bound(rules, list.order, {}, &Rule::order),
                   {&entry, list.settings, list.order});
    }
  }
  return rules;
}

}  // namespace sallyport::policy
