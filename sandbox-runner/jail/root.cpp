#include "sandbox-runner/jail/root.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "sandbox-runner/system/os.hpp"

namespace sallyport::runner {
namespace {

using base::Fd;
using Kind = protocol::Node::Kind;
using Nodes = std::vector<protocol::Node>;

/// What programs under /usr need from /etc. None of it is secret, or tells about the host's users or network.
constexpr std::array shared_settings{"alternatives",
                                     "ld.so.cache",
                                     "ssl/certs",
                                     "ssl/openssl.cnf",
                                     "ssl/cert.pem",
                                     "pki/tls/certs",
                                     "pki/ca-trust",
                                     "ca-certificates/extracted",
                                     "crypto-policies",
                                     "fonts",
                                     "mime.types",
                                     "protocols",
                                     "services",
                                     "os-release",
                                     "debian_version",
                                     "matplotlibrc",
                                     "R"};
constexpr std::array system_bundles{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                    "/etc/ssl/cert.pem"};

/// The jail or its runtime puts something of its own there, or nothing.
constexpr std::array<std::string_view, 16> reserved_paths{"/.sallyport",
                                                          "/dev",
                                                          "/home",
                                                          "/inputs",
                                                          "/outputs",
                                                          "/proc",
                                                          "/run",
                                                          "/sys",
                                                          "/tmp",
                                                          "/var/tmp",
                                                          "/etc/group",
                                                          "/etc/hosts",
                                                          "/etc/ld.so.preload",
                                                          "/etc/nsswitch.conf",
                                                          "/etc/passwd",
                                                          "/etc/sallyport"};
constexpr off_t largest_bundle = 16 << 20;

void add_host_setting(Nodes& nodes, const std::string& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) < 0) return;
  // A small file is quicker to copy than to mount.
  const bool small = S_ISREG(info.st_mode) && (info.st_mode & S_IROTH) != 0 && info.st_size <= 16 * 1024;
  if (const auto content = small ? read_at(AT_FDCWD, path) : std::nullopt) {
    nodes.push_back({Kind::file, path, *content});
  } else {
    nodes.push_back({Kind::system, path, path});
  }
}

base::Result<Nodes> nodes_of(const HostRoot&) {
  Nodes nodes{{Kind::system, "/usr", "/usr"}};
  for (const char* path : {"/bin", "/sbin", "/lib", "/lib32", "/lib64"}) {
    if (const auto link = link_text(AT_FDCWD, path)) {
      nodes.push_back({Kind::link, path, *link});
    } else if (exists(path)) {
      nodes.push_back({Kind::system, path, path});
    }
  }
  for (const char* name : shared_settings) add_host_setting(nodes, "/etc/" + std::string(name));

  // Debian's JDK does not start without its settings, whose folder is named after its version.
  const Fd folder = open_folder(AT_FDCWD, "/usr/lib/jvm");
  if (!folder) return nodes;
  ASSIGN_OR_RETURN(const auto jvms, list_folder(folder.get()));
  for (const std::string& jvm : jvms) {
    const std::string name = jvm.substr(0, jvm.rfind('-'));  // Without the architecture.
    if (name.ends_with("-openjdk")) add_host_setting(nodes, "/etc/" + name);
  }
  return nodes;
}

/// Links are made anew in the jail, and never followed here, where they would lead to the host's files.
base::Status add_entries(Nodes& nodes, const FolderRoot& root, const std::string& folder) {
  ASSIGN_OR_RETURN(const Fd parent, check_fd(open_folder(AT_FDCWD, root.path + folder).release(),
                                             "use " + base::quote(root.path + folder)));
  ASSIGN_OR_RETURN(const auto names, list_folder(parent.get()));
  for (const std::string& name : names) {
    const std::string path = folder + name;
    if (std::ranges::count(reserved_paths, path) > 0) continue;
    struct stat info{};
    RETURN_IF_ERROR(check(::fstatat(parent.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW),
                          "use " + base::quote(root.path + path)));
    if (path == "/etc" || path == "/var") {  // The jail adds to these, so it needs folders of its own.
      if (S_ISDIR(info.st_mode)) RETURN_IF_ERROR(add_entries(nodes, root, path + "/"));
    } else if (S_ISLNK(info.st_mode)) {
      nodes.push_back({Kind::link, path, link_text(parent.get(), name).value_or("")});
    } else if (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)) {
      nodes.push_back({Kind::system, path, root.path + path});
    }
  }
  return {};
}

base::Result<Nodes> nodes_of(const FolderRoot& root) {
  Nodes nodes;
  RETURN_IF_ERROR(add_entries(nodes, root, "/"));
  return nodes;
}

std::optional<std::string> read_bundle(const HostRoot&, const char* path) {
  return read_at(AT_FDCWD, path);
}

std::optional<std::string> read_bundle(const FolderRoot& root, const char* path) {
  // With O_PATH, since merely opening a device can act on it.
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const Fd top = open_folder(AT_FDCWD, root.path);
  const Fd file(static_cast<int>(::syscall(SYS_openat2, top.get(), path, &how, sizeof how)));
  struct stat info{};
  if (!file || ::fstat(file.get(), &info) < 0 || !S_ISREG(info.st_mode) || info.st_size > largest_bundle)
    return std::nullopt;
  return read_at(AT_FDCWD, "/proc/self/fd/" + std::to_string(file.get()));
}

}  // namespace

base::Result<Nodes> system_nodes(const Root& root) {
  return std::visit([](const auto& each) { return nodes_of(each); }, root);
}

std::string system_certificates(const Root& root) {
  for (const char* path : system_bundles) {
    const auto bundle = std::visit([&](const auto& each) { return read_bundle(each, path); }, root);
    if (bundle) return *bundle + "\n";
  }
  return "";
}

}  // namespace sallyport::runner
