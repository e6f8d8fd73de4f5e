#include "sandbox-runner/environments/catalogue.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/service/scripts.hpp"
#include "sandbox-runner/service/service_file.hpp"

namespace sallyport::runner {
namespace {

using base::quote;

bool holds_only(std::string_view text, std::string_view extra) {
  return !text.empty() &&
         std::ranges::all_of(text, [&](char c) { return base::is_alnum(c) || extra.find(c) != extra.npos; });
}

/// Why a requirement is refused; empty if it is not.
std::string objection(std::string_view line) {
  const std::size_t options = line.find(" -");
  std::string_view version = line.substr(0, options);
  version =
      base::take_until(version, ';');  // What follows is a marker, which can only leave the package out.
  const std::string_view name = base::trim(base::take_until(version, '='));
  if (!holds_only(name, "._-[], ") || !base::is_alnum(name[0]) || !version.starts_with('=') ||
      !holds_only(base::trim(version.substr(1)), ".+!_-")) {
    return "is not pinned as NAME==VERSION; options, paths and URLs are not accepted";
  }
  if (options == line.npos) return "has no --hash=sha256:...; `pip hash WHEEL` prints one";
  for (const std::string_view word : base::split(line.substr(options), ' ')) {
    if (word.empty() || (word.starts_with("--hash=sha256:") && is_digest(word.substr(14)))) continue;
    return "has " + quote(word) + ", where only --hash=sha256: and 64 hex digits may stand";
  }
  return "";
}

/// A line for everything under `folder`.
void describe(const std::string& folder, const std::string& prefix, std::string& manifest) {
  const std::string parent = folder + "/";
  for (const std::string& name : names_in(folder)) {
    const std::string path = parent + name;
    struct stat info{};
    must(::lstat(path.c_str(), &info), "examine " + base::printable(path));
    // Whatever else is found, a manifest never had it.
    const bool usual = (info.st_mode & 07777) == 0555 && std::ranges::none_of(name, base::is_control);
    manifest += usual && S_ISREG(info.st_mode)   ? file_digest(path)
                : usual && S_ISDIR(info.st_mode) ? "folder"
                                                 : "other";
    manifest.append(" ").append(prefix).append(name).append("\n");
    if (S_ISDIR(info.st_mode)) describe(path, prefix + name + "/", manifest);
  }
}

/// Byte code and compiled modules suit one version of Python, so that is part of the digest.
std::string manifest_of(const std::string& packages) {
  std::string manifest = "version 1\ninterpreter " + real_path(python).value_or("missing") + "\n";
  describe(packages, "", manifest);
  return manifest;
}

void make_read_only(const std::string& path) {
  struct stat info{};
  must(::lstat(path.c_str(), &info), "examine " + base::printable(path));
  const std::string prefix = path + "/";
  if (S_ISDIR(info.st_mode)) {
    for (const std::string& name : names_in(path)) make_read_only(prefix + name);
  }
  must(::chmod(path.c_str(), 0555), "protect " + base::printable(path));
}

Finished install(const Jailer& jailer, const Recipe& recipe, const Sink& log) {
  const std::string text = or_fail(base::read_file(recipe.requirements_file, 10'000'000));
  JailSpec spec{
      .command = {python, "-s", "/inputs/installer.py"},
      .environment = {{"PYTHONHASHSEED", "0"}},
      .inline_inputs = {{"installer.py", std::string(embedded::installer_script())},
                        {"requirements.txt", or_fail(pinned_requirements(text, recipe.requirements_file))}},
      .network = recipe.network,
      .limits = {.memory = 8'000'000'000, .wall_time = std::chrono::hours(1), .disk = 6'000'000'000}};
  if (!recipe.wheels.empty()) {
    spec.inputs["wheels"] = recipe.wheels;
    spec.command.insert(spec.command.end(), {"--no-index", "--find-links=/inputs/wheels"});
  }
  if (!recipe.index_url.empty()) spec.command.push_back("--index-url=" + recipe.index_url);
  if (!recipe.index_ca.empty()) {
    spec.inputs["ca.pem"] = recipe.index_ca;
    spec.command.emplace_back("--cert=/inputs/ca.pem");
  }
  Finished finished = jailer.run(or_fail(Plan::make(spec)), {.output = log, .merged = true});
  const Report& report = finished.report;
  if (report.exit_code == 0) return finished;
  std::string cause = report.error.empty()
                          ? "pip did not succeed (" + std::string(name_of(report.outcome)) + ")"
                          : report.error;
  for (const Refusal& each : report.egress.value_or(Egress()).refused) {
    cause += "; the proxy refused " + quote(each.host) + " (" + base::printable(each.reason) + ")";
  }
  throw Failure("no environment was built: " + cause);
}

}  // namespace

bool is_digest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string default_catalogue() {
  if (const char* chosen = std::getenv("SALLYPORT_CATALOGUE")) return chosen;
  const char* home = std::getenv("HOME");
  if (::geteuid() == 0 || home == nullptr) return "/var/lib/sallyport/environments";
  return home + std::string("/.local/share/sallyport/environments");
}

base::Result<std::string> pinned_requirements(std::string_view text, const std::string& file) {
  std::string clean = base::yaml::normalise(text) + "\n";
  std::ranges::replace(clean, '\t', ' ');
  std::string all;
  std::string requirement;
  int number = 0;
  for (std::string_view line : base::split(clean, '\n')) {
    ++number;
    line = base::trim(base::take_until(line, '#'));
    const bool continues = line.ends_with('\\');
    requirement.append(line.substr(0, line.size() - (continues ? 1 : 0))).append(" ");
    if (continues) continue;
    const std::string whole(base::trim(std::exchange(requirement, "")));
    if (whole.empty()) continue;
    const bool plain =
        std::ranges::all_of(whole, [](char c) { return base::is_ascii(c) && !base::is_control(c); });
    if (const std::string why = plain ? objection(whole) : "is not plain ASCII text"; !why.empty()) {
      return base::Error{base::printable(file) + ":" + std::to_string(number) + ": " + quote(whole) + " " +
                         why};
    }
    all += whole + "\n";
  }
  if (all.empty()) return base::Error{base::printable(file) + " lists no requirement"};
  return all;
}

std::string Catalogue::build(const Jailer& jailer, const Recipe& recipe, const Sink& log) const {
  if (!is_plain_name(recipe.name) || is_digest(recipe.name)) {
    throw Failure(quote(recipe.name) + " is not a name: use letters, digits, '.', '_' and '-'");
  }
  make_folders(folder_ + "/names", 0755);
  const Finished finished = install(jailer, recipe, log);
  const std::string draft = folder_ + "/.draft-" + random_name(8);
  try {
    make_folders(draft + "/packages", 0755);
    const base::Fd packages = open_folder(AT_FDCWD, draft + "/packages");
    const Collection files = or_fail(
        collect_outputs(finished.outputs.get(), packages.get(), {250'000, 64, finished.report.limits.disk}));
    if (files.truncated) throw Failure("the packages have more than 250000 files");
    if (!files.skipped.empty())
      throw Failure("cannot keep " + quote(files.skipped[0].path) + ": " + files.skipped[0].reason);
    make_read_only(draft + "/packages");
    const std::string manifest = manifest_of(draft + "/packages");
    std::string digest = base::sha256_hex(manifest);
    write_durably(draft + "/manifest", manifest);
    must(::syncfs(packages.get()), "write the environment");
    const std::string place = folder_ + "/" + digest;
    // Building again repairs a damaged copy, and leaves alone a sound one that jobs may be using.
    if (!attempt([&] { verify(digest); })) {
      remove_tree(place);
      must(::rename(draft.c_str(), place.c_str()), "add the environment to " + base::printable(folder_));
      settle(place, 0555);
    }
    remove_tree(draft);
    write_durably(folder_ + "/names/" + recipe.name, digest);
    return digest;
  } catch (const Failure&) {
    remove_tree(draft);
    throw;
  }
}

std::vector<Catalogue::Entry> Catalogue::list() const {
  std::vector<Entry> entries;
  for (const std::string& digest : names_in(folder_)) {
    if (!is_digest(digest)) continue;
    Entry& entry = entries.emplace_back(Entry{digest});
    for (const std::string& name : names_in(folder_ + "/names")) {
      if (read_at(AT_FDCWD, folder_ + "/names/" + name) == digest) entry.names.push_back(name);
    }
    for (const std::string& name : names_in(folder_ + "/" + digest + "/packages")) {
      if (name.ends_with(".dist-info")) entry.packages.push_back(name.substr(0, name.rfind('.')));
    }
  }
  return entries;
}

std::string Catalogue::digest_of(const std::string& name_or_digest) const {
  std::string key = name_or_digest.substr(name_or_digest.starts_with("sha256:") ? 7 : 0);
  if (!is_digest(key) && is_plain_name(key)) key = read_at(AT_FDCWD, folder_ + "/names/" + key).value_or("");
  if (is_digest(key) && exists(folder_ + "/" + key)) return key;
  throw Failure("the catalogue " + base::printable(folder_) + " has no environment " + quote(name_or_digest));
}

void Catalogue::verify(const std::string& digest) const {
  const std::string place = folder_ + "/" + digest_of(digest);
  const std::string found = manifest_of(place + "/packages");
  if (base::sha256_hex(found) == digest) return;

  // The digest alone has decided. The stored manifest only helps to say where.
  const auto built = catch_failure([&] { return read_verified(place + "/manifest", digest); });
  std::string cause = "its manifest was changed too";
  if (built) {
    const auto lines = [](std::string_view text) {
      const auto all = base::split(text, '\n');
      return std::set<std::string_view>(all.begin(), all.end());
    };
    std::vector<std::string_view> changed;
    std::ranges::set_symmetric_difference(lines(found), lines(*built), std::back_inserter(changed));
    const std::string_view first = changed.empty() ? "" : changed[0];
    cause = first.starts_with("interpreter ")
                ? "it was built for another version of Python"
                : quote(first.substr(first.find(' ') + 1)) + " was added, changed or removed";
  }
  throw Failure("the environment " + digest + " does not match its digest: " + cause + "; build it again");
}

void Catalogue::mount(const std::string& digest, JailSpec& spec) const {
  verify(digest);
  spec.shares.push_back({folder_ + "/" + digest + "/packages", environment_mount});
  spec.environment.emplace("PYTHONPATH", environment_mount);
  spec.environment.emplace("PATH", environment_mount + std::string("/bin:/usr/bin:/bin"));
}

}  // namespace sallyport::runner
