#pragma once

#include <string>

#include "sandbox-runner/init/wire.hpp"
#include "sandbox-runner/jail/plan.hpp"

namespace sallyport::runner {

/// What the job finds around it: files, variables and rlimits. `ca_certificate` may be empty.
/// With `weak_limits`, rlimits stand in for cgroups.
wire::Blueprint draw_blueprint(const Plan& plan, const std::string& ca_certificate, bool weak_limits);

/// The installed gVisor. Throws a Failure if there is none.
struct Runsc {
  Runsc();
  /// Has the blueprint's job run in a guest.
  void apply_to(wire::Blueprint& blueprint) const;

  std::string path;
  std::string version;
};

}  // namespace sallyport::runner
