#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "policy/addresses.hpp"
#include "policy/reason.hpp"
#include "policy/request.hpp"
#include "policy/rules.hpp"

namespace sallyport::policy {

/// What a client presented. The first member that is set decides, and never falls back to a later one.
struct Identity {
  struct Token {
    std::string role;
    std::string sha256;
  };

  /// The role that the operator gave a jail, or chose on the command line.
  std::optional<std::string> assigned_role;
  /// The SPIFFE ids and the common name of a verified client certificate.
  std::optional<std::vector<std::string>> certificate;
  std::optional<Token> token;
  base::IpAddress source;
};

/// Proof that the name rules let a request through. It points into the Policy that made it.
class Grant {
 public:
  const Authority& authority() const { return authority_; }
  const RuleSettings& settings() const { return *settings_; }
  const Limits& limits() const { return settings_->limits; }
  /// "file:line", or empty where report mode passes a host that no rule names.
  std::string_view rule() const { return rule_; }
  /// Why only report mode lets it through; `none` for a real allow.
  Reason would_deny() const { return would_deny_; }
  bool passes_credentials() const { return passes_credentials_; }
  /// The bytes that an opaque tunnel or a WebSocket may carry to the origin, and back.
  std::uint64_t tunnel_cap_up() const;
  std::uint64_t tunnel_cap_down() const;

 private:
  friend class Policy;
  Grant(Authority authority, const RuleSettings& settings)
      : authority_(std::move(authority)), settings_(&settings) {}

  std::uint64_t tunnel_cap(std::uint64_t body_cap, bool written) const;

  Authority authority_;
  const RuleSettings* settings_;
  /// Further rules whose allow_addresses count.
  std::vector<const RuleSettings*> also_opened_by_;
  std::string_view rule_;
  Reason would_deny_ = Reason::none;
  bool passes_credentials_ = true;
  /// A rule for the host or for a suffix of it matched.
  bool names_host_ = false;
  bool names_address_ = false;
};

/// Judged addresses, in the order to try them. Only a Policy can make one, and the dialler takes nothing
/// else.
class Destination {
 public:
  std::span<const base::Endpoint> endpoints() const { return endpoints_; }

 private:
  friend class Policy;
  explicit Destination(std::vector<base::Endpoint> endpoints) : endpoints_(std::move(endpoints)) {}

  std::vector<base::Endpoint> endpoints_;
};

/// A loaded policy. It never changes, so threads share it freely.
class Policy {
 public:
  /// The client's role, or null.
  const Role* identify(const Identity& identity) const;

  /// Applies the deny list and the role's rules. No address is needed, so a refused name is never looked up.
  base::Result<Grant, Refusal> match(const Role& role, const Request& request, base::Date today) const;

  /// Judges every address that the granted host has. If one is refused, so is the request.
  base::Result<Destination, Refusal> judge(const Grant& grant, std::span<const base::IpAddress> addresses,
                                           const LocalHost& local) const;

  /// The "file:line" of a deny entry that covers every host under a HostTable's key, or null.
  const std::string* denial_over(std::string_view key) const;

  const Role* role(std::string_view name) const;
  const std::deque<Role>& roles() const { return roles_; }
  /// Names for the counters that rate and connection limits need. A name stays the same across edits of the
  /// file.
  const std::vector<std::string>& counters() const { return counters_; }
  /// SHA-256 of the text.
  const std::string& digest() const { return digest_; }
  /// Each as "file:line: text".
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// How many of the file's own tests ran, and so passed.
  std::size_t test_count() const { return test_count_; }

 private:
  friend class Loader;
  friend class RoleReader;

  std::optional<Refusal> denial_of(const Host& host) const;
  std::optional<Refusal> denial_of(const base::IpAddress& address) const;
  std::optional<Refusal> objection_to(const Grant& grant, const base::IpAddress& address,
                                      const LocalHost& local) const;

  std::deque<Role> roles_;
  std::map<std::string, const Role*, std::less<>> roles_by_name_;
  std::map<std::string, const Role*, std::less<>> roles_by_certificate_;
  RangeMap<const Role*> roles_by_source_;
  std::map<std::string, HostTable, std::less<>> lists_;
  HostTable denied_hosts_;
  /// With the place of each.
  RangeMap<std::string> denied_ranges_;
  std::vector<base::IpRange> nat64_prefixes_;
  std::vector<std::string> counters_;
  std::string digest_;
  std::vector<std::string> warnings_;
  std::size_t test_count_ = 0;
};

}  // namespace sallyport::policy
