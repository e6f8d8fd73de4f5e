#include <csignal>

#include "base/file.hpp"
#include "base/text.hpp"
#include "sandbox-runner/api/serve.hpp"
#include "sandbox-runner/cli/command_line.hpp"
#include "sandbox-runner/cli/commands.hpp"
#include "sandbox-runner/environments/catalogue.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/jobs/records.hpp"

namespace sallyport::runner::cli {
namespace {

using enum Flag::Use;

std::atomic<int> signals;
std::optional<Cancellation> interrupt;

void count_signals() {
  interrupt.emplace();
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    ++signals;
    interrupt->request();
  };
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

void print(const std::string& line) {
  if (!base::write_all(STDOUT_FILENO, line + "\n")) fail("write to standard output");
}

/// JSON leaves C1 controls and direction marks as they are, and a terminal would obey them.
void print_json(std::string_view json) {
  std::string safe;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const auto lead = static_cast<unsigned char>(json[i]);
    const std::size_t size = lead == 0x7f ? 1 : lead == 0xc2 ? 2 : lead == 0xe2 ? 3 : 0;
    const std::string_view character = json.substr(i, size);
    if (size == 0 || base::printable(character) == character) {
      safe += json[i];
      continue;
    }
    unsigned code = size == 1 ? lead : lead & 0x0f;
    for (const char next : character.substr(1)) code = code << 6 | (next & 0x3f);
    std::array<char, 12> escape{};
    std::snprintf(escape.data(), escape.size(), "\\u%04x", code);
    safe += escape.data();
    i += size - 1;
  }
  print(safe);
}

Catalogue catalogue(const Arguments& arguments) {
  return Catalogue(arguments.get("--catalogue", default_catalogue()));
}

std::optional<Network> build_network(const Arguments& arguments) {
  const auto sources = std::ranges::count_if(std::array{"--wheels", "--allow", "--policy", "--proxy-socket"},
                                             [&](const char* flag) { return arguments.has(flag); });
  if (sources != 1) throw Failure("give exactly one of --wheels, --allow, --policy and --proxy-socket");
  if (arguments.has("--wheels")) {
    if (arguments.has("--index-url")) throw Failure("--wheels is offline, so it takes no --index-url");
    return std::nullopt;
  }
  const std::string role = arguments.get("--role", "default");
  if (arguments.has("--proxy-socket")) return Network{SharedProxy{arguments.get("--proxy-socket")}, role};
  PrivateProxy proxy{.policy = arguments.get("--policy")};
  if (arguments.has("--allow")) proxy.allow = arguments.values.at("--allow");
  return Network{proxy, role};
}

int env_build(const Arguments& arguments) {
  const Recipe recipe{arguments.get("--name"),  arguments.get("--requirements"), arguments.get("--wheels"),
                      build_network(arguments), arguments.get("--index-url"),    arguments.get("--index-ca")};
  const Sink log = [](std::string_view text) { return base::write_all(STDERR_FILENO, text); };
  print(catalogue(arguments).build(Jailer(), recipe, log));
  return 0;
}

int env_list(const Arguments& arguments) {
  for (const Catalogue::Entry& entry : catalogue(arguments).list()) {
    print(base::printable(entry.digest + "  " + (entry.names.empty() ? "-" : base::join(entry.names, ",")) +
                          "  " + base::join(entry.packages, " ")));
  }
  return 0;
}

int env_verify(const Arguments& arguments) {
  const Catalogue all = catalogue(arguments);
  std::vector<Catalogue::Entry> entries = all.list();
  if (arguments.has("ENVIRONMENT")) entries = {{all.digest_of(arguments.get("ENVIRONMENT"))}};
  if (entries.empty()) throw Failure("the catalogue is empty, so nothing was verified; see --catalogue");
  int status = 0;
  for (const Catalogue::Entry& entry : entries) {
    const auto sound = attempt([&] { all.verify(entry.digest); });
    print(sound ? "pass  " + entry.digest : "FAIL  " + sound.error().message);
    if (!sound) status = 1;
  }
  return status;
}

/// A mistyped --state must not look like a service without jobs.
Store open_store(const Arguments& arguments) {
  const std::string folder = arguments.get("--state");
  if (!exists(folder + "/database"))
    throw Failure(base::quote(folder) + " is not a state folder that you may read");
  return Store(folder);
}

Job find_job(Store& store, const std::string& id) {
  auto job = store.find(id);
  if (!job) throw Failure("there is no job " + base::quote(id));
  return *std::move(job);
}

int job_run(const Arguments& arguments) {
  Lifecycle lifecycle(arguments.get("--service"), arguments.get("--state"), say);
  lifecycle.recover();
  const std::string file = arguments.get("REQUEST");
  Lifecycle::Admitted admitted;
  try {
    const auto request =
        base::read_file(file == "-" ? "/dev/stdin" : file, lifecycle.service()->request_bytes);
    if (!request) throw Refused("bad_request", request.error().message);
    admitted = lifecycle.submit(arguments.get("--as"), *request, arguments.get("--idempotency-key"));
  } catch (const Refused& refusal) {
    print_json(to_json(refusal));
    throw;
  }
  count_signals();
  if (admitted.is_new) lifecycle.execute(admitted.id, *interrupt);
  while (!admitted.is_new && !interrupt->requested() &&
         find_job(lifecycle.store(), admitted.id).is_active()) {
    ::usleep(100'000);
    lifecycle.recover();
  }
  const Job job = find_job(lifecycle.store(), admitted.id);
  print_json(agent_record(lifecycle.store(), job));
  return job.state == "released" ? 0 : 1;
}

int job_list(const Arguments& arguments) {
  Store store = open_store(arguments);
  for (const std::string& id : store.ids()) {
    if (const auto job = store.find(id)) print_json(operator_record(store, *job, {}));
  }
  return 0;
}

int job_show(const Arguments& arguments) {
  Store store = open_store(arguments);
  const Extras extras{arguments.has("--logs"), arguments.has("--evidence")};
  print_json(operator_record(store, find_job(store, arguments.get("ID")), extras));
  return 0;
}

bool is_never_attended(const std::string&) {
  return false;
}

int job_cancel(const Arguments& arguments) {
  Store store = open_store(arguments);
  const std::string id = find_job(store, arguments.get("ID")).id;
  cancel_job(store, id);
  for (int round = 0; round < 600 && !find_job(store, id).is_disposed(); ++round) {
    recover_jobs(store, is_never_attended);
    ::usleep(50'000);
  }
  const Job job = find_job(store, id);
  print_json(operator_record(store, job, {}));
  return job.is_active() || job.state == "released" ? 1 : 0;
}

int job_recover(const Arguments& arguments) {
  Store store = open_store(arguments);
  const Recovery recovery = recover_jobs(store, is_never_attended);
  for (const std::string& id : recovery.jobs) {
    if (const auto job = store.find(id)) print_json(operator_record(store, *job, {}));
  }
  for (const std::string& error : recovery.errors) say(error);
  return recovery.errors.empty() ? 0 : 1;
}

int job_fetch(const Arguments& arguments) {
  const auto service = ServiceSource(arguments.get("--service")).current();
  Store store = open_store(arguments);
  std::string_view wanted = arguments.values.at("ID").back();
  if (const std::size_t start = wanted.find("/results/"); start != wanted.npos)
    wanted.remove_prefix(start + 9);
  const std::string key(base::take_until(wanted, '/'));
  const auto by_id = store.find(key);
  const Job job = open_link(store, *service, arguments.get("--as"), by_id ? by_id->link : key);
  std::map<std::string, std::string> files;
  const std::string folder = arguments.get("--output") + "/";
  for (const auto& [name, digest] : job.result_digests)
    files[folder + name] = deliver(store, job, name).bytes;
  make_folders(folder, 0700);
  for (const auto& [path, bytes] : files) {
    write_durably(path, bytes, 0600);
    print(base::printable(path));
  }
  return 0;
}

int serve_api(const Arguments& arguments) {
  const ServeOptions options{arguments.get("--service"),
                             arguments.get("--state"),
                             {or_fail(base::Endpoint::parse(arguments.get("--listen", "127.0.0.1:4760"))),
                              arguments.get("--tls-cert"), arguments.get("--tls-key")},
                             or_fail(base::parse_duration(arguments.get("--drain-time", "30s")))};
  count_signals();
  ::signal(SIGHUP, SIG_IGN);  // The service file is read again whenever it changes.
  serve(options, signals, say);
  return 0;
}

std::vector<Command> service_commands() {
  const Flag catalogue{"--catalogue", "DIR", "Where environments are kept"};
  const Flag service{"--service", "FILE", "The service file", required};
  const Flag unused_service{"--service", "FILE", "Accepted, and not needed"};
  const Flag state{"--state", "DIR", "Where jobs, their inputs and their results are kept", required};
  const Flag as{"--as", "PRINCIPAL", "Act as this principal", required};
  const Flag id{"ID", "", "The job's id", required};
  return {
      {nullptr, "env", "Prepare and check Python environments"},
      {"env",
       "build",
       "Install pinned wheels inside a jail, and print the environment's digest",
       env_build,
       {{"--name", "NAME", "A name for `run --environment`", required},
        {"--requirements", "FILE", "NAME==VERSION lines, each with --hash", required},
        {"--wheels", "DIR", "Install offline, from this folder"},
        {"--allow", "HOST", "Install through a private proxy that allows HOST; repeatable", repeated},
        {"--policy", "FILE", "Install through a private proxy with this policy"},
        {"--proxy-socket", "PATH", "Install through a running proxy"},
        {"--role", "ROLE", "The role in the proxy's policy (default)"},
        {"--index-url", "URL", "The package index, if not pip's own"},
        {"--index-ca", "FILE", "The CA that signed the index's certificate"},
        catalogue}},
      {"env", "list", "List the catalogue", env_list, {catalogue}},
      {"env",
       "verify",
       "Check environments against their digests",
       env_verify,
       {{"ENVIRONMENT", "", "A name or digest; without it, all"}, catalogue}},
      {nullptr, "job", "Run and manage jobs under a service file"},
      {"job",
       "run",
       "Submit a request, and print the job's record once it has ended",
       job_run,
       {service,
        state,
        as,
        {"--idempotency-key", "KEY", "Repeating a key gives the same job"},
        {"REQUEST", "", "A JSON file, or - for standard input", required}}},
      {"job", "list", "Print every job's record, one a line", job_list, {state, unused_service}},
      {"job",
       "show",
       "Print one job's record",
       job_show,
       {state,
        id,
        {"--logs", "", "With the job's own text, which is as classified as its inputs", toggle},
        {"--evidence", "", "With the qualification under which it ran", toggle},
        unused_service}},
      {"job", "cancel", "Stop a job", job_cancel, {state, id, unused_service}},
      {"job", "recover", "Wind up abandoned jobs, and apply retention", job_recover, {state, unused_service}},
      {"job",
       "fetch",
       "Deliver a released result to its recipient",
       job_fetch,
       {service,
        state,
        as,
        {"--output", "DIR", "Where to put the files and the page", required},
        {"ID", "", "The job's id, or its link", required}}},
      {nullptr,
       "serve",
       "Serve the job API",
       serve_api,
       {service,
        state,
        {"--listen", "ADDRESS:PORT", "Anything but loopback needs TLS (127.0.0.1:4760)"},
        {"--tls-cert", "FILE", "A PEM certificate chain"},
        {"--tls-key", "FILE", "Its key"},
        {"--drain-time", "TIME", "How long jobs may go on after SIGTERM (30s)"}}},
  };
}

int perform(Action action, const Arguments& arguments) {
  try {
    return action(arguments);
  } catch (const Refused& refusal) {
    say(refusal.reason + ": " + refusal.what() + (refusal.detail.empty() ? "" : ": " + refusal.detail));
  } catch (const Failure& failure) {
    say(failure.what());
  }
  return 2;
}

int qualify_for_profile(const Arguments& arguments) {
  const auto service = ServiceSource(arguments.get("--service")).current();
  const auto found = service->profiles.find(arguments.get("--profile"));
  if (found == service->profiles.end())
    throw Failure("the service file has no profile " + base::quote(arguments.get("--profile")));
  const Profile& profile = found->second;
  const Jailer jailer;
  std::optional<Store> store;
  if (arguments.has("--state")) store.emplace(arguments.get("--state")).pin_profile(profile);
  const Fingerprint fingerprint = Fingerprint::take(profile);
  const Qualification result = qualify_profile(jailer, *service, profile, std::nullopt);
  const std::string evidence = to_evidence(result, profile, fingerprint);
  if (store) store->keep_evidence(fingerprint.key(), profile.name, result.passed(), evidence);
  const std::string table = to_table(result);
  print(arguments.has("--json") ? evidence : table.substr(0, table.size() - 1));
  return result.passed() ? 0 : 1;
}

base::Status add_environment(const Arguments& arguments, JailSpec& spec) {
  const Catalogue all = catalogue(arguments);
  return attempt([&] { all.mount(all.digest_of(arguments.get("--environment")), spec); });
}

}  // namespace
}  // namespace sallyport::runner::cli

int main(int argc, char** argv) {
  namespace cli = sallyport::runner::cli;
  const cli::ServiceCommands service{cli::service_commands(), cli::perform, cli::qualify_for_profile,
                                     cli::add_environment};
  return cli::run_command_line(argc, argv, &service);
}
