#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/reason.hpp"
#include "policy/request.hpp"
#include "policy/rules.hpp"

namespace sallyport::policy {

/// Why one rule does not match.
enum class Mismatch {
  port,
  expired,
  raw_tunnel,
  secret_without_tls,
  method,
  echoing_method,
  websocket,
  method_override,
  ambiguous_path,
  path,
  job_path,
  query,
};

/// How far a rule got. Of several alternatives, the first that got furthest is reported.
enum class Stage { port, expiry, protocol, method, path, query };
Stage stage_of(Mismatch mismatch);

/// Checks one request against a role's rules. The path and the query are parsed once, when first needed.
class RuleMatcher {
 public:
  RuleMatcher(const Role& role, const Request& request, base::Date today)
      : role_(role), request_(request), today_(today) {}

  /// Role::rules_for(key), less rules that cannot change the outcome.
  std::vector<Rule> candidates(std::string_view key);

  std::optional<Mismatch> check(const Rule& rule);
  Refusal explain(const Rule& rule, Mismatch mismatch);

 private:
  struct Path {
    bool ambiguous = false;
    bool within_job = true;
    /// The role's patterns that match.
    std::vector<PathSet::Id> matched;
  };
  struct Query {
    /// Each once, in the order of the request.
    std::vector<std::string> names;
    bool overrides_method = false;
  };

  const Path& path();
  const Query& query();
  std::vector<std::size_t> candidates(const RuleIndex& index);
  std::optional<Mismatch> check_method(const RuleSettings& settings);
  std::optional<Mismatch> check_path(const RuleSettings& settings);
  const std::string* unlisted_parameter(const RuleSettings& settings);

  const Role& role_;
  const Request& request_;
  base::Date today_;
  std::optional<Path> path_;
  std::optional<Query> query_;
};

}  // namespace sallyport::policy
