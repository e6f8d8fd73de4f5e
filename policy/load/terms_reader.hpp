#pragma once

#include "policy/load/values.hpp"

namespace sallyport::policy {

/// Applies the keys that the file, a role and a rule have in common.
void read_shared_terms(const Node& node, Terms& terms);

/// The terms of a rule written as a map, on top of those of its role.
Terms read_rule_terms(const Node& rule, const Terms& inherited);

}  // namespace sallyport::policy
