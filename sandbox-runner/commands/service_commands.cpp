#include <csignal>

#include "base/result_macros.hpp"
#include "base/text.hpp"
#include "sandbox-runner/api/serve.hpp"
#include "sandbox-runner/commands/commands.hpp"
#include "sandbox-runner/commands/output.hpp"
#include "sandbox-runner/commands/signals.hpp"
#include "sandbox-runner/commands/state_folder.hpp"
#include "sandbox-runner/executor/qualification.hpp"

namespace sallyport::runner::commands {
namespace {

std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace

Exit check(const Arguments& arguments) {
  const std::string file = arguments.get("--service");
  ASSIGN_OR_RETURN(const auto service, ServiceSource(file).current());
  if (arguments.has("--state")) {
    ASSIGN_OR_RETURN(const StateFolder state, StateFolder::open(arguments.get("--state")));
    for (const auto& [name, profile] : service->profiles)
      RETURN_IF_ERROR(jobs::check_pin(*state.store, profile));
  }
  RETURN_IF_ERROR(
      print(base::printable(file) + " is valid: " + counted(service->principals.size(), "principal") + ", " +
            counted(service->inputs.size(), "input") + ", " + counted(service->profiles.size(), "profile")));
  return 0;
}

Exit qualify(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto service, ServiceSource(arguments.get("--service")).current());
  const auto found = service->profiles.find(arguments.get("--profile"));
  if (found == service->profiles.end())
    return {base::Error{"the service file has no profile " + base::quote(arguments.get("--profile"))}};
  const Profile& profile = found->second;
  const Jailer jailer;
  std::unique_ptr<jobs::JobStore> store;
  if (arguments.has("--state")) {
    ASSIGN_OR_RETURN(StateFolder state, StateFolder::create(arguments.get("--state")));
    store = std::move(state.store);
    RETURN_IF_ERROR(jobs::pin_profile(*store, profile));
  }
  ASSIGN_OR_RETURN(const auto fingerprint, jobs::Fingerprint::take(profile));
  const Qualification result = jobs::qualify_profile(jailer, *service, profile, std::nullopt);
  const auto evidence = jobs::to_evidence(result, profile, fingerprint);
  if (store)
    RETURN_IF_ERROR(store->transact([&] { return store->save_evidence(fingerprint.key(), evidence); }));
  const std::string table = to_table(result);
  RETURN_IF_ERROR(print(arguments.has("--json") ? evidence.json : table.substr(0, table.size() - 1)));
  return result.passed() ? 0 : 1;
}

Exit serve(const Arguments& arguments) {
  const StopSignals signals;
  ::signal(SIGHUP, SIG_IGN);  // The service file is read again whenever it changes.
  jobs::ServeOptions options{.tls_certificate = arguments.get("--tls-cert"),
                             .tls_key = arguments.get("--tls-key"),
                             .drain = signals.first(),
                             .abort = signals.second()};
  ASSIGN_OR_RETURN(options.listen, base::Endpoint::parse(arguments.get("--listen", "127.0.0.1:4760")));
  ASSIGN_OR_RETURN(options.drain_time, base::parse_duration(arguments.get("--drain-time", "30s")));
  ServiceSource source(arguments.get("--service"));
  RETURN_IF_ERROR(source.current());
  ASSIGN_OR_RETURN(const StateFolder state, StateFolder::create(arguments.get("--state")));
  RETURN_IF_ERROR(jobs::serve(state.context, source, options));
  return 0;
}

}  // namespace sallyport::runner::commands
