#include "policy/policy.hpp"

#include "base/crypto.hpp"
#include "policy/rule_matcher.hpp"

namespace sallyport::policy {
namespace {

using base::IpAddress;
using base::quote;

/// The first alternative that matches, or else the first that came closest.
struct Choice {
  const Rule* rule = nullptr;
  std::optional<Mismatch> mismatch;
};

Choice choose(const std::vector<Rule>& rules, RuleMatcher& matcher) {
  Choice closest;
  for (const Rule& rule : rules) {
    const auto mismatch = matcher.check(rule);
    if (!mismatch) return {&rule};
    if (!closest.mismatch || stage_of(*mismatch) > stage_of(*closest.mismatch)) closest = {&rule, mismatch};
  }
  return closest;
}

Refusal no_rule_for(const Authority& authority, const Role& role) {
  const bool usual_port = authority.port == 80 || authority.port == 443;
  return {Reason::host_not_allowed, "no rule of this role covers " + authority.host.text(),
          "add " + quote(usual_port ? authority.host.in_url() : authority.to_string()) +
              " to the allow list of role " + role.name};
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

std::uint64_t Grant::tunnel_cap_up() const {
  return tunnel_cap(limits().request_bytes, limits().request_bytes_set);
}

std::uint64_t Grant::tunnel_cap_down() const {
  return tunnel_cap(limits().response_bytes, limits().response_bytes_set);
}

std::uint64_t Grant::tunnel_cap(std::uint64_t body_cap, bool written) const {
  constexpr std::uint64_t named_host_cap = 10'000'000'000;
  constexpr std::uint64_t handshake = 64 * 1024;
  if (limits().tunnel_bytes_set) return limits().tunnel_bytes;
  // One kept-alive tunnel carries many bodies, so the default for one body would cut ordinary work.
  if (names_host_ && !written) return named_host_cap;
  return body_cap > unlimited - handshake ? unlimited : body_cap + handshake;
}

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
  RuleMatcher matcher(role, request, today);
  std::vector<Rule> rules;
  bool names_host = false;
  find_key(authority.host, [&](std::string_view key) {
    rules = matcher.candidates(key);
    names_host = key != "*";
    return !rules.empty();
  });

  const auto [rule, mismatch] = choose(rules, matcher);
  const std::string_view place = rule != nullptr ? rule->entry->place : std::string_view();
  std::optional<Grant> grant;
  if (rule != nullptr && !mismatch) {
    grant = Grant(authority, *rule->settings);
    grant->passes_credentials_ = rule->settings->pass_credentials.value_or(names_host);
    grant->names_host_ = names_host;
    grant->names_address_ = names_host && authority.host.address();
    if (request.is_tunnel() && rule->settings->inspect) {
      // Any of the alternatives may apply inside, where each request is judged again.
      for (const Rule& other : rules) {
        if (!other.settings->allow_addresses.empty() && !matcher.check(other))
          grant->also_opened_by_.push_back(other.settings);
      }
    }
  } else {
    Refusal refusal = mismatch ? matcher.explain(*rule, *mismatch) : no_rule_for(authority, role);
    refusal.rule = place;
    if (!role.report_mode || !report_mode_relaxes(refusal.reason)) return refusal;
    grant = Grant(authority, role.default_settings());
    grant->would_deny_ = refusal.reason;
    if (mismatch && *mismatch != Mismatch::port) {
      // The rule did open its addresses on this port.
      grant->also_opened_by_ = {rule->settings};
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
