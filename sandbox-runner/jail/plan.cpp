#include "sandbox-runner/jail/plan.hpp"

#include <sys/stat.h>

#include "base/text.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {
namespace {

using base::quote;

void require(bool condition, const std::string& message) {
  if (!condition) throw Failure(message);
}

bool has_nul(std::string_view text) {
  return text.find('\0') != std::string_view::npos;
}

void check_range(std::string_view flag, std::uint64_t value, std::uint64_t least, std::uint64_t most,
                 std::string_view range) {
  require(value >= least && value <= most, std::string(flag) + " must be " + std::string(range));
}

// The lower bounds matter: to tmpfs, a size of 0 means no limit.
void check_limits(const Limits& limits, Runtime runtime) {
  constexpr std::uint64_t huge = 1'000'000'000'000'000;
  const bool gvisor = runtime == Runtime::gvisor;
  check_range("--memory", limits.memory, gvisor ? 64'000'000 : 4'000'000, huge,
              gvisor ? "from 64MB to 1000TB under gVisor" : "from 4MB to 1000TB");
  require(limits.cpus >= 0.01 && limits.cpus <= 4096, "--cpus must be from 0.01 to 4096");
  require(limits.cpu_time.count() > 0, "--cpu-time must be more than 0");
  require(limits.wall_time.count() > 0, "--wall-time must be more than 0");
  check_range("--processes", limits.processes, 1, 100'000, "from 1 to 100000");
  check_range("--open-files", limits.open_files, 16, 1 << 20, "from 16 to 1048576");
  check_range("--disk", limits.disk, 4096, huge, "from 4KiB to 1000TB");
  check_range("--disk-inodes", limits.disk_inodes, 16, 1'000'000'000, "from 16 to 1000000000");
}

void check_command(const JailSpec& spec) {
  require(!spec.command.empty() && !spec.command[0].empty(), "there is no command; give one after --");
  for (const std::string& word : spec.command) require(!has_nul(word), "the command holds a NUL byte");
  for (const auto& [name, value] : spec.environment) {
    require(!name.empty() && name.find('=') == std::string::npos && !has_nul(name) && !has_nul(value),
            quote(name) + " cannot be an environment variable");
  }
}

bool is_name(std::string_view name, std::string_view extra) {
  return !name.empty() &&
         std::ranges::all_of(name, [&](char c) { return base::is_alnum(c) || extra.find(c) != extra.npos; });
}

void check_input_name(const std::string& name) {
  const bool plain = std::ranges::none_of(name, [](char c) { return c == '/' || base::is_control(c); });
  require(plain && !name.empty() && name.size() <= 255 && name != "." && name != "..",
          "the input name " + quote(name) + " is not a file name");
}

std::string resolve(const std::string& path, bool folder_only) {
  require(!has_nul(path), "the path " + quote(path) + " holds a NUL byte");
  const auto real = real_path(path);
  struct stat info{};
  if (!real || ::stat(real->c_str(), &info) < 0) fail("use " + quote(path));
  require(S_ISDIR(info.st_mode) || (!folder_only && S_ISREG(info.st_mode)),
          quote(path) + (folder_only ? " is not a folder" : " is not a regular file or a folder"));
  return *real;
}

/// Absolute, without ".", ".." or doubled slashes. Links stay, because scripts name a virtualenv by them.
std::string normalise(const std::string& path) {
  const std::string absolute = path.starts_with('/') ? path : resolve(".", true) + "/" + path;
  std::string normal;
  for (const std::string_view part : base::split(absolute, '/')) {
    if (part == ".." && !normal.empty()) normal.erase(normal.rfind('/'));
    if (!part.empty() && part != "." && part != "..") normal += "/" + std::string(part);
  }
  return normal.empty() ? "/" : normal;
}

void check_target(const std::string& target) {
  const std::string clash = "cannot share " + quote(target) + ": the jail has its own ";
  require(!has_nul(target), "the path " + quote(target) + " holds a NUL byte");
  for (const char* own : {"/home/job", "/tmp", "/etc", "/dev/shm"}) {
    require(!is_within(own, target), clash + own + "; name a path further down, or use --input");
  }
  for (const char* own : {"/proc", "/outputs", "/inputs", "/home/job", "/.sallyport"}) {
    require(!is_within(target, own), clash + own + "; use --input");
  }
}

void check_source(const std::string& source, const std::vector<MountEntry>& mounts) {
  for (const char* kernel : {"/proc", "/sys"}) {
    require(!is_within(source, kernel),
            "cannot share " + quote(source) + ": it would show the host's " + kernel);
  }
  for (const MountEntry& mount : mounts) {
    if (mount.point == source || !is_within(mount.point, source)) continue;
    throw Failure("cannot share " + quote(source) + ": " + quote(mount.point) +
                  " is mounted inside it; name the folders that the job needs one by one, or use --copy");
  }
}

void settle_shares(JailSpec& spec) {
  require(spec.shares.size() + spec.inputs.size() <= Plan::max_shares,
          "a jail takes at most " + std::to_string(Plan::max_shares) +
              " inputs and shared paths; share their folder");
  for (Share& share : spec.shares) {
    share.target = normalise(share.target.empty() ? share.source : share.target);
    check_target(share.target);
  }
  for (const auto& [name, content] : spec.inline_inputs) check_input_name(name);
  for (const auto& [name, path] : std::exchange(spec.inputs, {})) {
    check_input_name(name);
    require(!spec.inline_inputs.contains(name), "the input " + quote(name) + " is given twice");
    spec.shares.push_back({path, "/inputs/" + name});
  }
  if (spec.shares.empty()) return;
  const std::vector<MountEntry> mounts = current_mounts();
  for (Share& share : spec.shares) {
    share.source = resolve(share.source, false);
    check_source(share.source, mounts);
  }
  std::ranges::sort(spec.shares, {}, &Share::target);
}

void check_network(const JailSpec& spec) {
  if (!spec.network) {
    require(!spec.limits.egress_bytes && !spec.limits.egress_requests,
            "an egress budget needs --allow, --policy or --proxy-socket; without them the job is offline");
  } else if (const auto* proxy = std::get_if<PrivateProxy>(&spec.network->proxy)) {
    require(proxy->allow.empty() != proxy->policy.empty(),
            "a private proxy needs either --allow or --policy");
  }
}

}  // namespace

std::string_view name_of(Runtime runtime) {
  return runtime == Runtime::gvisor ? "gvisor" : "native";
}

base::Result<Plan> Plan::make(JailSpec spec) {
  return catch_failure([&] {
    if (spec.id.empty()) spec.id = random_name(8);
    require(is_name(spec.id, "-_") && spec.id.size() <= 64, "a job's id is 1 to 64 letters, digits, - or _");
    check_command(spec);
    check_limits(spec.limits, spec.runtime);
    check_network(spec);
    settle_shares(spec);
    spec.system = resolve(spec.system, true);
    if (!spec.copy.empty()) spec.copy = resolve(spec.copy, true);
    return Plan(std::move(spec));
  });
}

}  // namespace sallyport::runner
