#include "sandbox-runner/environments/catalogue.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/result_macros.hpp"
#include "base/text.hpp"
#include "sandbox-runner/environments/requirements.hpp"
#include "sandbox-runner/files/digest.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/files/names.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {

namespace embedded {
/// installer.py
std::string_view installer_script();
}  // namespace embedded

namespace {

using base::quote;

constexpr std::size_t max_manifest_bytes = 1'000'000'000;

/// A line for everything under `folder`.
base::Status describe(const std::string& folder, const std::string& prefix, std::string& manifest) {
  const std::string parent = folder + "/";
  ASSIGN_OR_RETURN(const auto names, names_in(folder));
  for (const std::string& name : names) {
    const std::string path = parent + name;
    struct stat info{};
    if (::lstat(path.c_str(), &info) < 0) return file_error("examine", path);
    // A manifest never has "other", so anything unusual changes the digest.
    std::string content = "other";
    if ((info.st_mode & 07777) == 0555 && std::ranges::none_of(name, base::is_control)) {
      if (S_ISDIR(info.st_mode)) content = "folder";
      if (S_ISREG(info.st_mode)) {
        ASSIGN_OR_RETURN(content, cached_file_digest(path));
      }
    }
    manifest.append(content).append(" ").append(prefix).append(name).append("\n");
    if (S_ISDIR(info.st_mode)) RETURN_IF_ERROR(describe(path, prefix + name + "/", manifest));
  }
  return {};
}

/// Byte code and compiled modules suit one version of Python, so that is part of the digest.
base::Result<std::string> manifest_of(const std::string& packages) {
  std::string manifest = "version 1\ninterpreter " + real_path(python).value_or("missing") + "\n";
  RETURN_IF_ERROR(describe(packages, "", manifest));
  return manifest;
}

std::string first_difference(std::string_view found, std::string_view built) {
  const auto lines = [](std::string_view text) {
    const auto all = base::split(text, '\n');
    return std::set<std::string_view>(all.begin(), all.end());
  };
  std::vector<std::string_view> changed;
  std::ranges::set_symmetric_difference(lines(found), lines(built), std::back_inserter(changed));
  const std::string_view first = changed.empty() ? "" : changed[0];
  if (first.starts_with("interpreter ")) return "it was built for another version of Python";
  return quote(first.substr(first.find(' ') + 1)) + " was added, changed or removed";
}

base::Status make_read_only(const std::string& path) {
  if (::chmod(path.c_str(), 0555) < 0) return file_error("protect", path);
  return {};
}

base::Result<Finished> install(const Jailer& jailer, const Recipe& recipe, const Sink& log) {
  ASSIGN_OR_RETURN(const std::string text, base::read_file(recipe.requirements_file, 10'000'000));
  ASSIGN_OR_RETURN(const std::string requirements, pinned_requirements(text, recipe.requirements_file));
  JailSpec spec{
      .command = {python, "-s", "/inputs/installer.py"},
      .environment = {{"PYTHONHASHSEED", "0"}},
      .inline_inputs = {{"installer.py", std::string(embedded::installer_script())},
                        {"requirements.txt", requirements}},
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
  ASSIGN_OR_RETURN(const Plan plan, Plan::make(spec));
  Finished finished = jailer.run(plan, {.output = log, .merged = true});
  const Report& report = finished.report;
  if (report.exit_code == 0) return finished;
  std::string cause = report.error.empty()
                          ? "pip did not succeed (" + std::string(name_of(report.outcome)) + ")"
                          : report.error;
  for (const auto& each : report.egress.value_or(Egress()).refused) {
    cause += "; the proxy refused " + quote(each.host) + " (" + base::printable(each.reason) + ")";
  }
  return base::Error{"no environment was built: " + cause};
}

}  // namespace

std::string default_catalogue() {
  if (const char* chosen = std::getenv("SALLYPORT_CATALOGUE")) return chosen;
  const char* home = std::getenv("HOME");
  if (::geteuid() == 0 || home == nullptr) return "/var/lib/sallyport/environments";
  return home + std::string("/.local/share/sallyport/environments");
}

base::Result<std::string> Catalogue::build(const Jailer& jailer, const Recipe& recipe,
                                           const Sink& log) const {
  if (!is_plain_name(recipe.name) || is_digest(recipe.name))
    return base::Error{quote(recipe.name) + " is not a name: use letters, digits, '.', '_' and '-'"};
  RETURN_IF_ERROR(make_folders(folder_ + "/names", 0755));
  ASSIGN_OR_RETURN(const Finished installation, install(jailer, recipe, log));
  const std::string draft = folder_ + "/.draft-" + base::random_hex(8);
  auto digest = add(installation, draft);
  RETURN_IF_ERROR(remove_tree(draft));
  if (digest) RETURN_IF_ERROR(write_durably(folder_ + "/names/" + recipe.name, *digest));
  return digest;
}

base::Result<std::string> Catalogue::add(const Finished& installation, const std::string& draft) const {
  RETURN_IF_ERROR(make_folders(draft + "/packages", 0755));
  const base::Fd packages = open_folder(AT_FDCWD, draft + "/packages");
  ASSIGN_OR_RETURN(const Collection files, collect_outputs(installation.outputs.get(), packages.get(),
                                                           {250'000, 64, installation.report.limits.disk}));
  if (files.truncated) return base::Error{"the packages have more than 250000 files"};
  if (!files.skipped.empty())
    return base::Error{"cannot keep " + quote(files.skipped[0].path) + ": " + files.skipped[0].reason};
  RETURN_IF_ERROR(walk_tree(draft + "/packages", make_read_only));
  ASSIGN_OR_RETURN(const std::string manifest, manifest_of(draft + "/packages"));
  RETURN_IF_ERROR(write_durably(draft + "/manifest", manifest));
  if (::syncfs(packages.get()) < 0) return file_error("write", draft);

  // Building again repairs a damaged copy, and leaves alone a sound one that jobs may be using.
  std::string digest = base::sha256_hex(manifest);
  if (verify(digest)) return digest;
  const std::string place = folder_ + "/" + digest;
  RETURN_IF_ERROR(remove_tree(place));
  if (::rename(draft.c_str(), place.c_str()) < 0 || ::chmod(place.c_str(), 0555) < 0)
    return file_error("add the environment to", folder_);
  RETURN_IF_ERROR(sync_to_disk(place));
  return digest;
}

base::Result<std::vector<Catalogue::Entry>> Catalogue::list() const {
  ASSIGN_OR_RETURN(const auto digests, names_in(folder_));
  ASSIGN_OR_RETURN(const auto names, names_in(folder_ + "/names"));
  std::vector<Entry> entries;
  for (const std::string& digest : digests) {
    if (!is_digest(digest)) continue;
    Entry& entry = entries.emplace_back(Entry{digest});
    for (const std::string& name : names) {
      if (read_at(AT_FDCWD, folder_ + "/names/" + name) == digest) entry.names.push_back(name);
    }
    ASSIGN_OR_RETURN(const auto contents, names_in(folder_ + "/" + digest + "/packages"));
    for (const std::string& name : contents) {
      if (name.ends_with(".dist-info")) entry.packages.push_back(name.substr(0, name.rfind('.')));
    }
  }
  return entries;
}

base::Result<std::string> Catalogue::digest_of(const std::string& name_or_digest) const {
  std::string key = name_or_digest.substr(name_or_digest.starts_with("sha256:") ? 7 : 0);
  if (!is_digest(key) && is_plain_name(key)) key = read_at(AT_FDCWD, folder_ + "/names/" + key).value_or("");
  if (is_digest(key) && exists(folder_ + "/" + key)) return key;
  return base::Error{"the catalogue " + base::printable(folder_) + " has no environment " +
                     quote(name_or_digest)};
}

base::Status Catalogue::verify(const std::string& digest) const {
  RETURN_IF_ERROR(digest_of(digest));
  const std::string place = folder_ + "/" + digest;
  ASSIGN_OR_RETURN(const std::string found, manifest_of(place + "/packages"));
  if (base::sha256_hex(found) == digest) return {};

  // The digest alone has decided. The stored manifest only helps to say where.
  const auto built = base::read_file(place + "/manifest", max_manifest_bytes);
  const std::string cause = built && base::sha256_hex(*built) == digest ? first_difference(found, *built)
                                                                        : "its manifest was changed too";
  return base::Error{"the environment " + digest + " does not match its digest: " + cause +
                     "; build it again"};
}

base::Status Catalogue::mount(const std::string& digest, JailSpec& spec) const {
  RETURN_IF_ERROR(verify(digest));
  spec.shares.push_back({folder_ + "/" + digest + "/packages", environment_mount});
  spec.environment.emplace("PYTHONPATH", environment_mount);
  spec.environment.emplace("PATH", environment_mount + std::string("/bin:/usr/bin:/bin"));
  return {};
}

}  // namespace sallyport::runner
