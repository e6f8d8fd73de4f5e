#include "policy/policy.hpp"

#include "base/crypto.hpp"

namespace sallyport::policy {
namespace {

using base::IpAddress;
using base::quote;
using Kind = Request::Kind;

/// Why one rule does not match. Of several alternatives, the one with the latest stage is reported.
struct Mismatch {
  enum Stage { port, expiry, protocol, method, path, query };

  Stage stage;
  Refusal refusal;
};

bool listed(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// Rails, Laravel and others take the method from _method. PHP skips spaces before a name, reads '.' and '['
/// in it as '_', and stops at a NUL.
bool overrides_method(std::string_view name) {
  name = base::take_until(name, '\0');
  name.remove_prefix(std::min(name.size(), name.find_first_not_of(" +")));
  return name == "_method" || name == ".method" || name == "[method";
}

std::optional<Refusal> check_method(const RuleSettings& settings, const Request& request) {
  const std::string& method = request.method;
  if (settings.methods && !listed(*settings.methods, method)) {
    return Refusal{Reason::method_not_allowed, "the rule allows only " + base::join(*settings.methods, ", "),
                   "add " + quote(method) + " to the rule's methods"};
  }
  if (settings.inject &&
      (base::equals_ignoring_case(method, "TRACE") || base::equals_ignoring_case(method, "TRACK"))) {
    return Refusal{Reason::method_not_allowed, "this method would echo the injected secret"};
  }
  if (settings.inspect && request.kind == Kind::websocket && !settings.websocket) {
    return Refusal{Reason::method_not_allowed, "the rule does not allow WebSocket",
                   "add 'websocket: true' to the rule"};
  }
  if (settings.methods && !settings.query &&
      std::ranges::any_of(query_names(request.url.query()), overrides_method)) {
    return Refusal{Reason::method_not_allowed, "the parameter _method could override the method"};
  }
  return std::nullopt;
}

std::optional<Refusal> check_path(const RuleSettings& settings, const Request& request) {
  if (!settings.paths) return std::nullopt;
  const auto segments = unambiguous_segments(request.url.path());
  if (!segments)
    return Refusal{Reason::path_not_allowed, "a server could read this path in more than one way"};
  const auto matches = [&](const PathPattern& pattern) { return pattern.matches(*segments); };
  if (std::ranges::none_of(*settings.paths, matches)) {
    return Refusal{Reason::path_not_allowed, "the path matches none of the rule's paths",
                   "add it to the rule's paths"};
  }
  if (request.only_paths && std::ranges::none_of(*request.only_paths, matches)) {
    return Refusal{Reason::path_not_allowed, "the path is outside those given to this job"};
  }
  return std::nullopt;
}

std::optional<Refusal> check_query(const RuleSettings& settings, const Request& request) {
  if (!settings.query) return std::nullopt;
  for (const std::string& name : query_names(request.url.query())) {
    if (!listed(*settings.query, name)) {
      return Refusal{Reason::query_not_allowed, "the query has a parameter that the rule does not list",
                     "add " + quote(name) + " to the rule's query"};
    }
  }
  return std::nullopt;
}

std::optional<Mismatch> check_rule(const Rule& rule, const Request& request, base::Date today) {
  const RuleSettings& settings = *rule.settings;
  if (const std::uint16_t port = request.url.authority.port; !rule.covers(port)) {
    return Mismatch{
        Mismatch::port,
        {Reason::port_not_allowed, "the rule for this host allows only port " + format_ports(rule.ports()),
         "add " + std::to_string(port) + " to the rule's ports, or add the entry " +
             request.url.authority.to_string()}};
  }
  if (settings.expires && today > *settings.expires) {
    return Mismatch{Mismatch::expiry,
                    {Reason::rule_expired, "the rule expired after " + base::format_date(*settings.expires),
                     "move or remove the rule's expires"}};
  }
  if (request.kind == Kind::raw && !settings.any_protocol) {
    // Report mode would pass protocol_not_allowed, and with it a way round the rule's methods and paths.
    return Mismatch{Mismatch::protocol,
                    {settings.inspect ? Reason::inspection_required : Reason::protocol_not_allowed,
                     "the tunnel carries neither TLS nor HTTP", "add 'protocol: tcp' to the rule"}};
  }
  if (request.is_tunnel()) return std::nullopt;
  if (settings.inject && !request.url.tls) {
    return Mismatch{Mismatch::protocol,
                    {Reason::inspection_required, "a secret is sent only over TLS", "use https://"}};
  }
  if (auto refusal = check_method(settings, request)) return Mismatch{Mismatch::method, *std::move(refusal)};
  if (auto refusal = check_path(settings, request)) return Mismatch{Mismatch::path, *std::move(refusal)};
  if (auto refusal = check_query(settings, request)) return Mismatch{Mismatch::query, *std::move(refusal)};
  return std::nullopt;
}

/// RFC 8305, section 4: the families take turns, IPv6 first.
void interleave(std::vector<base::Endpoint>& endpoints) {
  bool want_v4 = false;
  for (auto next = endpoints.begin(); next != endpoints.end(); ++next, want_v4 = !want_v4) {
    const auto found =
        std::find_if(next, endpoints.end(), [&](const auto& e) { return e.address.is_v4() == want_v4; });
    if (found == endpoints.end()) return;
    std::rotate(next, found, found + 1);
  }
}

}  // namespace

const Role* Policy::role(std::string_view name) const {
  const auto found = roles_by_name_.find(name);
  return found == roles_by_name_.end() ? nullptr : found->second;
}

const Role* Policy::identify(const Identity& identity) const {
  if (identity.assigned_role) return role(*identity.assigned_role);
  if (identity.certificate) {
    for (const std::string& name : *identity.certificate) {
      if (const auto found = roles_by_certificate_.find(name); found != roles_by_certificate_.end())
        return found->second;
    }
    return nullptr;
  }
  if (identity.token) {
    const Role* claimed = role(identity.token->role);
    if (claimed == nullptr) return nullptr;
    const auto is_presented = [&](const std::string& known) {
      return base::equals_in_constant_time(known, identity.token->sha256);
    };
    return std::ranges::count_if(claimed->token_sha256, is_presented) > 0 ? claimed : nullptr;
  }
  const auto* const by_source = roles_by_source_.longest_match(identity.source);
  return by_source != nullptr ? *by_source : role("default");
}

std::optional<Refusal> Policy::denial_of(const Host& host) const {
  if (host.address()) return denial_of(*host.address());
  std::optional<Refusal> refusal;
  if (denied_hosts_.empty()) return refusal;
  find_key(host, [&](std::string_view key) {
    if (const auto found = denied_hosts_.find(key); found != denied_hosts_.end()) {
      refusal = {Reason::host_denied, host.text() + " is on the deny list",
                 "remove it from deny, which beats every allow", found->second.front().place};
    }
    return refusal.has_value();
  });
  return refusal;
}

std::optional<Refusal> Policy::denial_of(const IpAddress& address) const {
  const std::string* place = denied_ranges_.longest_match(address.unmapped());
  if (place == nullptr && !address.is_v4())
    place = denied_ranges_.longest_match(effective_address(address, nat64_prefixes_));
  if (place == nullptr) return std::nullopt;
  return Refusal{Reason::address_denied, address.to_string() + " is on the deny list",
                 "remove it from deny, which beats every allow", *place, address};
}

const std::string* Policy::denial_over(std::string_view key) const {
  if (const auto address = IpAddress::parse(key)) return denied_ranges_.longest_match(address->unmapped());
  std::vector<std::string_view> keys = wider_keys(key);
  keys.push_back(key);
  for (const std::string_view denied : keys) {
    if (const auto found = denied_hosts_.find(denied); found != denied_hosts_.end())
      return &found->second.front().place;
  }
  return nullptr;
}

base::Result<Grant, Refusal> Policy::match(const Role& role, const Request& request, base::Date today) const {
  const Authority& authority = request.url.authority;
  if (auto denial = denial_of(authority.host)) return *std::move(denial);

  // The most specific host decides, and never falls through to a wider one.
  std::vector<Rule> rules;
  bool names_host = false;
  find_key(authority.host, [&](std::string_view key) {
    rules = role.rules_for(key);
    names_host = key != "*";
    return !rules.empty();
  });

  std::optional<Grant> grant;
  std::optional<Mismatch> closest;
  std::string_view place;
  const RuleSettings* closest_settings = nullptr;
  for (const Rule& rule : rules) {
    auto mismatch = check_rule(rule, request, today);
    if (!mismatch || !closest || mismatch->stage > closest->stage) {
      place = rule.entry->place;
      closest = std::move(mismatch);
      closest_settings = rule.settings;
    }
    if (!closest) {
      grant = Grant(authority, *rule.settings);
      grant->passes_credentials_ = rule.settings->pass_credentials.value_or(names_host);
      grant->names_address_ = names_host && authority.host.address();
      break;
    }
  }

  if (grant && request.is_tunnel() && grant->settings().inspect) {
    // Any of the alternatives may apply inside, where each request is judged again.
    for (const Rule& rule : rules) {
      if (!check_rule(rule, request, today)) grant->also_opened_by_.push_back(rule.settings);
    }
  }

  if (!grant) {
    const bool usual_port = authority.port == 80 || authority.port == 443;
    Refusal refusal =
        closest ? std::move(closest->refusal)
                : Refusal{Reason::host_not_allowed, "no rule of this role covers " + authority.host.text(),
                          "add " + quote(usual_port ? authority.host.in_url() : authority.to_string()) +
                              " to the allow list of role " + role.name};
    refusal.rule = place;
    if (!role.report_mode || !report_mode_relaxes(refusal.reason)) return refusal;
    grant = Grant(authority, role.default_settings());
    grant->would_deny_ = refusal.reason;
    if (closest && closest->stage != Mismatch::port) {
      // The rule did open its addresses on this port.
      grant->also_opened_by_ = {closest_settings};
      grant->names_address_ = names_host && authority.host.address();
    }
  }
  grant->rule_ = place;
  if (request.url.target.size() > grant->limits().target_bytes) {
    return Refusal{Reason::headers_too_large, "the path and query are longer than target_bytes",
                   "raise limits.target_bytes", std::string(place)};
  }
  return *std::move(grant);
}

std::optional<Refusal> Policy::objection_to(const Grant& grant, const IpAddress& address,
                                            const LocalHost& local) const {
  if (auto denial = denial_of(address)) return denial;
  const IpAddress effective = effective_address(address, nat64_prefixes_);

  // No range opens these two: only their exact address does.
  std::string_view guarded;
  if (is_metadata_address(effective)) guarded = "a cloud's metadata service";
  if (local.listens_on({effective, grant.authority().port})) guarded = "one of the proxy's own listeners";

  std::string_view why = guarded.empty() ? reserved_as(effective) : guarded;
  if (why.empty() && (local.addresses.contains(effective) || local.addresses.contains(address))) {
    why = "the proxy's own machine";
  }
  if (why.empty() || (grant.names_address_ && grant.authority().host.address() == address))
    return std::nullopt;
  const auto opens = [&](const RuleSettings* settings) {
    return std::ranges::any_of(settings->allow_addresses, [&](const base::IpRange& range) {
      return range.contains(effective) && (guarded.empty() || range.is_single_address());
    });
  };
  if (opens(&grant.settings()) || std::ranges::any_of(grant.also_opened_by_, opens)) return std::nullopt;
  return Refusal{Reason::reserved_address, address.to_string() + " is reserved (" + std::string(why) + ")",
                 "if you trust it, add 'allow_addresses: [" + quote(effective.to_string()) +
                     "]' to a rule for this host" +
                     (guarded.empty() ? "; a range works too" : "; no range opens it"),
                 std::string(grant.rule()), address};
}

base::Result<Destination, Refusal> Policy::judge(const Grant& grant, std::span<const IpAddress> addresses,
                                                 const LocalHost& local) const {
  if (addresses.empty()) return Refusal{Reason::dns_failure, "the name has no address"};
  std::vector<base::Endpoint> endpoints;
  endpoints.reserve(addresses.size());
  for (const IpAddress& address : addresses) {
    if (auto objection = objection_to(grant, address, local)) return *std::move(objection);
    endpoints.push_back({address.unmapped(), grant.authority().port});
  }
  interleave(endpoints);
  return Destination(std::move(endpoints));
}

}  // namespace sallyport::policy
