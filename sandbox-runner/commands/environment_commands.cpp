#include "base/file.hpp"
#include "base/result_macros.hpp"
#include "base/text.hpp"
#include "sandbox-runner/commands/commands.hpp"
#include "sandbox-runner/commands/output.hpp"
#include "sandbox-runner/environments/catalogue.hpp"

namespace sallyport::runner::commands {
namespace {

Catalogue catalogue_of(const Arguments& arguments) {
  return Catalogue(arguments.get("--catalogue", default_catalogue()));
}

base::Result<Recipe> recipe_of(const Arguments& arguments) {
  const auto sources = std::ranges::count_if(std::array{"--wheels", "--allow", "--policy", "--proxy-socket"},
                                             [&](const char* flag) { return arguments.has(flag); });
  if (sources != 1) return base::Error{"give exactly one of --wheels, --allow, --policy and --proxy-socket"};
  if (arguments.has("--wheels") && arguments.has("--index-url"))
    return base::Error{"--wheels is offline, so it takes no --index-url"};

  Recipe recipe{.name = arguments.get("--name"),
                .requirements_file = arguments.get("--requirements"),
                .wheels = arguments.get("--wheels"),
                .index_url = arguments.get("--index-url"),
                .index_ca = arguments.get("--index-ca")};
  const std::string role = arguments.get("--role", "default");
  if (arguments.has("--proxy-socket"))
    recipe.network = Network{SharedProxy{arguments.get("--proxy-socket")}, role};
  if (arguments.has("--policy"))
    recipe.network = Network{PrivateProxy{.policy = arguments.get("--policy")}, role};
  if (arguments.has("--allow"))
    recipe.network = Network{PrivateProxy{.allow = arguments.values.at("--allow")}, role};
  return recipe;
}

}  // namespace

Exit env_build(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Recipe recipe, recipe_of(arguments));
  const Sink log = [](std::string_view text) { return base::write_all(STDERR_FILENO, text); };
  ASSIGN_OR_RETURN(const std::string digest, catalogue_of(arguments).build(Jailer(), recipe, log));
  RETURN_IF_ERROR(print(digest));
  return 0;
}

Exit env_list(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto entries, catalogue_of(arguments).list());
  for (const Catalogue::Entry& entry : entries) {
    const std::string names = entry.names.empty() ? "-" : base::join(entry.names, ",");
    RETURN_IF_ERROR(
        print(base::printable(entry.digest + "  " + names + "  " + base::join(entry.packages, " "))));
  }
  return 0;
}

Exit env_verify(const Arguments& arguments) {
  const Catalogue catalogue = catalogue_of(arguments);
  ASSIGN_OR_RETURN(auto entries, catalogue.list());
  if (arguments.has("ENVIRONMENT")) {
    ASSIGN_OR_RETURN(const std::string digest, catalogue.digest_of(arguments.get("ENVIRONMENT")));
    entries = {{digest}};
  }
  if (entries.empty())
    return {base::Error{"the catalogue is empty, so nothing was verified; see --catalogue"}};
  int status = 0;
  for (const Catalogue::Entry& entry : entries) {
    const auto sound = catalogue.verify(entry.digest);
    RETURN_IF_ERROR(print(sound ? "pass  " + entry.digest : "FAIL  " + sound.error().message));
    if (!sound) status = 1;
  }
  return status;
}

base::Status add_environment(const Arguments& arguments, JailSpec& spec) {
  const Catalogue catalogue = catalogue_of(arguments);
  ASSIGN_OR_RETURN(const std::string digest, catalogue.digest_of(arguments.get("--environment")));
  return catalogue.mount(digest, spec);
}

}  // namespace sallyport::runner::commands
