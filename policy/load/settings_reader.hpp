#pragma once

#include "policy/load/values.hpp"

namespace sallyport::policy {

/// Applies the keys that the file, a role and a rule have in common.
void read_shared_settings(const Node& node, RuleSettings& settings);

/// The settings of a rule written as a map, on top of those of its role.
RuleSettings read_rule_settings(const Node& rule, const RuleSettings& inherited);

}  // namespace sallyport::policy
