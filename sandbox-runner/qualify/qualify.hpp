#pragma once

#include <string>
#include <vector>

#include "sandbox-runner/jail/jailer.hpp"

namespace sallyport::runner {

struct Check {
  std::string name;
  bool passed = false;
  /// What was seen, from inside the jail and from outside.
  std::string evidence;
};

struct Qualification {
  std::string time;
  Runtime runtime = Runtime::native;
  std::string runtime_version;
  std::string kernel;
  std::string enforcement;
  std::vector<Check> checks;

  bool passed() const;
};

/// Tries to break out of jails on this host, with a proxy, listeners and markers of its own. It takes a few
/// seconds, and sends no packet to an address that this host does not own.
Qualification qualify(const Jailer& jailer, Runtime runtime);

std::string to_json(const Qualification& qualification);
std::string to_table(const Qualification& qualification);

}  // namespace sallyport::runner
