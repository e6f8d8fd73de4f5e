#pragma once

#include <string>
#include <vector>

#include "sandbox-runner/jail/plan.hpp"
#include "sandbox-runner/protocol/config.hpp"

namespace sallyport::runner {

/// What the jail shows of a root, read-only. The jail's own folders and files go on top.
base::Result<std::vector<protocol::Node>> system_nodes(const Root& root);

/// The root's bundle of trusted certificates; empty if it has none.
std::string system_certificates(const Root& root);

}  // namespace sallyport::runner
