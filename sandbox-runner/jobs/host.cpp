#include "sandbox-runner/jobs/host.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <csignal>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "sandbox-runner/egress/control.hpp"
#include "sandbox-runner/environments/catalogue.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/quota/cgroup.hpp"
#include "sandbox-runner/service/scripts.hpp"

namespace sallyport::runner {
namespace {

namespace json = boost::json;

constexpr std::string_view own_check = "profile: ";

Qualification jail_part_of(const std::string& evidence, Runtime runtime) {
  const json::value stored = json::parse(evidence);
  const auto text = [](const json::value& value) {
    return std::string(value.is_string() ? value.get_string() : "");
  };
  Qualification result{text(stored.at("time")), runtime, text(stored.at("runtime").at("version")),
                       text(stored.at("runtime").at("kernel")), text(stored.at("enforcement"))};
  for (const json::value& check : stored.at("checks").as_array()) {
    if (text(check.at("name")).starts_with(own_check)) continue;
    result.checks.push_back(
        {text(check.at("name")), check.at("passed").as_bool(), text(check.at("evidence"))});
  }
  return result;
}

/// Returns what was seen, or throws a Failure.
std::string start_python(const Jailer& jailer, JailSpec spec, const Profile& profile) {
  spec.command = {python, "-I", "-S", "-c", "import sys; print('Python', sys.version.split()[0], end='')"};
  // A busy moment must not fail the host.
  spec.limits.wall_time = spec.limits.cpu_time = std::chrono::minutes(1);
  spec.network = profile.network;
  if (spec.network && !spec.network->paths.empty()) spec.network->paths = {"/"};
  std::string output;
  const Report report =
      jailer.run(or_fail(Plan::make(spec)), {.output = capture_into(output), .merged = true}).report;
  if (report.exit_code != 0) {
    throw Failure(std::string(name_of(report.outcome)) + ": " + report.error +
                  base::printable(output.substr(0, 500)));
  }
  return base::printable(output) + " starts within the profile's quotas, " +
         (spec.network ? "in the role " + base::quote(spec.network->role) : "offline");
}

/// Kills the living members of the cgroups whose names hold `label`, and says whether there were any.
bool kill_members(const std::string& label) {
  bool found = false;
  for (const std::string& name : names_in("/proc")) {
    const auto pid = base::parse_unsigned(name);
    const auto is_member = [&] {
      return read_at(AT_FDCWD, "/proc/" + name + "/cgroup").value_or("").find(label) != std::string::npos;
    };
    if (!pid || !is_member()) continue;
    // Asked again once we hold the process, in case its number has gone to another.
    const base::Fd process(static_cast<int>(::syscall(SYS_pidfd_open, *pid, 0)));
    if (!process || !is_member()) continue;
    ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
    const std::string status = read_at(AT_FDCWD, "/proc/" + name + "/status").value_or("");
    found = found || status.find("\nState:\tZ") == std::string::npos;
  }
  return found;
}

bool remove_cgroups(const std::string& label, const std::string& parent) {
  const std::string prefix = parent + "/";
  return std::ranges::all_of(names_in(parent), [&](const std::string& name) {
    return !name.starts_with(label) || ::rmdir((prefix + name).c_str()) == 0 || errno == ENOENT;
  });
}

}  // namespace

JailSpec guest_for(const Service& service, const Profile& profile) {
  JailSpec spec{.command = {python, "-I", "-S", "-u", "-c", std::string(embedded::launcher_script())},
                .runtime = profile.runtime,
                .limits = profile.limits};
  if (!profile.environment.empty()) Catalogue(service.catalogue).mount(profile.environment, spec);
  return spec;
}

Fingerprint Fingerprint::take(const Profile& profile) {
  utsname host{};
  ::uname(&host);
  Fingerprint result{{{"kernel", std::string(host.release) + " " + host.version},
                      {"user", std::to_string(::geteuid())},
                      {"runtime", std::string(name_of(profile.runtime))},
                      {"runner", file_digest("/proc/self/exe")},
                      {"proxy", file_digest(or_fail(find_proxy_program()))},
                      {"python", file_digest(python)},
                      {"environment", profile.environment.empty() ? "system" : profile.environment}}};
  if (profile.runtime == Runtime::gvisor) {
    const auto runsc = find_on_path("runsc");
    result.parts["runsc"] = runsc ? file_digest(*runsc) : "missing";
  }
  if (profile.network) result.parts["policy"] = or_fail(policy_digest(*profile.network));
  return result;
}

std::string Fingerprint::key() const {
  std::string text;
  for (const auto& [name, value] : parts) text.append(name).append("=").append(value).append("\n");
  return base::sha256_hex(text);
}

Qualification qualify_profile(const Jailer& jailer, const Service& service, const Profile& profile,
                              const std::optional<std::string>& earlier) {
  Qualification result = earlier ? jail_part_of(*earlier, profile.runtime) : qualify(jailer, profile.runtime);
  const auto add = [&](const char* name, const base::Result<std::string>& seen) {
    result.checks.push_back(
        {std::string(own_check) + name, static_cast<bool>(seen), seen ? *seen : seen.error().message});
  };
  const auto spec = catch_failure([&] { return guest_for(service, profile); });
  if (!spec) {
    add("environment", spec.error());
    return result;
  }
  if (!profile.environment.empty()) add("environment", "every file matches " + profile.environment);
  add("start", catch_failure([&] { return start_python(jailer, *spec, profile); }));
  return result;
}

std::string to_evidence(const Qualification& qualification, const Profile& profile,
                        const Fingerprint& fingerprint) {
  json::object evidence = json::parse(to_json(qualification)).as_object();
  evidence["profile"] = profile.name;
  evidence["profile_digest"] = profile.digest;
  json::object& parts = evidence["fingerprint"].emplace_object();
  for (const auto& [name, value] : fingerprint.parts) parts[name] = value;
  return json::serialize(evidence);
}

void verify_disposal(const std::string& job, const std::vector<std::string>& parents) {
  const std::string label = JobCgroup::label_of(job);
  for (int attempt = 0; attempt < 500; ++attempt) {
    const auto is_clear = [&](const std::string& parent) { return remove_cgroups(label, parent); };
    if (!kill_members("/" + label) && std::ranges::all_of(parents, is_clear)) return;
    ::usleep(10'000);
  }
  throw Failure("the job " + job + " still has a process or a cgroup");
}

}  // namespace sallyport::runner
