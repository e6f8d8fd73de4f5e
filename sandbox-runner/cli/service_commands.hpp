#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sandbox-runner/jail/plan.hpp"

/// The commands of the job service, as a table from which main.cpp makes its parsers.
namespace sallyport::runner::cli {

/// What was typed, by the flag's name. A switch that is set has one value.
struct Arguments {
  std::map<std::string, std::vector<std::string>> values;

  bool has(const std::string& flag) const { return values.contains(flag); }
  /// `fallback` for a flag that was left out.
  std::string get(const std::string& flag, const std::string& fallback = "") const {
    return has(flag) ? values.at(flag).back() : fallback;
  }
};

using Action = int (*)(const Arguments&);

struct Flag {
  enum class Use { optional, required, repeated, toggle };

  /// Without dashes it is positional.
  const char* name;
  const char* type;
  const char* help;
  Use use = Use::optional;
};

struct Command {
  /// The group that it is in, or null.
  const char* parent;
  const char* name;
  const char* help;
  /// Null for a group.
  Action action = nullptr;
  std::vector<Flag> flags;
};

/// Groups come before their members.
std::vector<Command> service_commands();
/// Runs an action, and turns what it throws into a message and exit code 2.
int perform(Action action, const Arguments& arguments);

/// `qualify --service FILE --profile P [--state DIR] [--json]`
int qualify_for_profile(const Arguments& arguments);
/// `run --environment E [--catalogue DIR]`. Throws a Failure.
void add_environment(const Arguments& arguments, JailSpec& spec);

}  // namespace sallyport::runner::cli
