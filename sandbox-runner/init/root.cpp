#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sandbox-runner/init/init.hpp"

namespace sallyport::runner::init {
namespace {

using base::Fd;
using Kind = protocol::Node::Kind;

constexpr unsigned long inert = MS_NOSUID | MS_NODEV;

/// Links are resolved as the job will see them, so none leads back to the host's files.
Fd resolve(int root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  long fd = -1;
  // EAGAIN: a mount or rename anywhere on the machine raced with a "..".
  do {
    fd = ::syscall(SYS_openat2, root, path.empty() ? "/" : path.c_str(), &how, sizeof how);
  } while (fd < 0 && errno == EAGAIN);
  return Fd(static_cast<int>(fd));
}

Fd open_root(const char* root) {
  return Fd(must(::open(root, O_PATH | O_CLOEXEC), "open the jail's root"));
}

std::string name_of(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

Fd find_or_make(int root, const std::string& path, mode_t type);

Fd parent_of(int root, const std::string& path) {
  return find_or_make(root, path.substr(0, path.rfind('/')), S_IFDIR);
}

Fd find_or_make(int root, const std::string& path, mode_t type) {
  if (Fd found = resolve(root, path)) return found;
  const Fd parent = parent_of(root, path);
  const std::string name = name_of(path);
  const std::string step = "create " + path + " in the jail";
  must(type == S_IFDIR ? ::mkdirat(parent.get(), name.c_str(), 0755)
                       : ::mknodat(parent.get(), name.c_str(), S_IFREG | 0444, 0),
       step);
  return Fd(must(resolve(root, path).release(), step));
}

mode_t type_of(const Fd& file) {
  struct stat info{};
  must(::fstat(file.get(), &info), "examine a mount");
  return info.st_mode & S_IFMT;
}

Fd clone_mount(const std::string& path) {
  return Fd(must(::open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
                 "bind " + path));
}

void attach_in(int root, const Fd& tree, const std::string& target) {
  const Fd point = find_or_make(root, target, type_of(tree));
  must(::move_mount(tree.get(), "", point.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
       "mount " + target + " in the jail");
}

void mount_tmpfs(const char* folder, const std::string& options) {
  ::mkdir(folder, 0755);
  must(::mount("tmpfs", folder, "tmpfs", inert, ("mode=755" + options).c_str()), "mount a tmpfs");
}

Fd new_mount(const char* type, std::initializer_list<std::pair<const char*, const char*>> options,
             unsigned attributes) {
  const std::string step = "mount a fresh " + std::string(type);
  const Fd context(must(::fsopen(type, FSOPEN_CLOEXEC), step));
  for (const auto& [key, value] : options)
    must(::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value, 0), step);
  must(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), step);
  return Fd(must(
      ::fsmount(context.get(), FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC), step));
}

/// A read-only bind still lets a job connect to a socket or write to a FIFO in it, even one that appears
/// later. An overlay gives each file an inode of its own, on which nothing of the host's listens.
Fd behind_overlay(const Fd& tree, const std::string& source) {
  attach(tree, ".", "/lower");
  ::mkdir("empty", 0755);
  ::mkdir("merged", 0755);
  must(::mount("overlay", "merged", "overlay", MS_RDONLY | inert, "lowerdir=lower:empty"),
       "share " + source + " through overlayfs (load the overlay module, or use --copy)");
  Fd merged = clone_mount("merged");
  for (const char* folder : {"merged", "lower"}) must(::umount2(folder, MNT_DETACH), "tidy the staging area");
  return merged;
}

void add_share(const protocol::Node& node, const Fd& tree) {
  const mode_t type = type_of(tree);
  if (type != S_IFDIR && type != S_IFREG) fail("share " + node.source + ": it is not a file or folder", 0);
  must(::faccessat(tree.get(), "", type == S_IFDIR ? R_OK | X_OK : R_OK, AT_EMPTY_PATH),
       "read " + node.source + " as the job's user (make it readable by others, or use --copy)");
  if (type == S_IFREG) return attach(tree, root_folder, node.target);
  attach(behind_overlay(tree, node.source), root_folder, node.target);
}

void add_scratch(const protocol::Node& node) {
  const std::string folder = "disk/" + name_of(node.target);
  must(::mkdir(folder.c_str(), 0755), "create " + node.target + " within --disk");
  if (node.target == "/tmp" || node.target == "/dev/shm")
    must(::chmod(folder.c_str(), 01777), "open up /tmp");
  attach(clone_mount(folder), root_folder, node.target);
}

void add(const protocol::Node& node, const Fd& source, int root) {
  switch (node.kind) {
    case Kind::folder: find_or_make(root, node.target, S_IFDIR); break;
    case Kind::link:
      must(::symlinkat(node.source.c_str(), parent_of(root, node.target).get(), name_of(node.target).c_str()),
           "link " + node.target);
      break;
    case Kind::file:
      write_file(parent_of(root, node.target).get(), name_of(node.target), node.source, 0555);
      break;
    case Kind::system:
    case Kind::device: attach_in(root, source, node.target); break;
    case Kind::share: add_share(node, source); break;
    case Kind::scratch: add_scratch(node); break;
    case Kind::runtime: attach(source, ".", node.target); break;
    case Kind::proc: mount_proc(root_folder, "invisible"); break;
    case Kind::terminals:
      // Pseudo-terminals come from a pool that the whole machine shares.
      attach(new_mount("devpts", {{"ptmxmode", "0666"}, {"max", "64"}}, 0), root_folder, node.target);
      break;
  }
}

}  // namespace

Fd open_read_only(const std::string& path, unsigned long attributes) {
  Fd tree = clone_mount(path);
  mount_attr change{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | attributes};
  must(::mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change),
       "make " + path + " read-only (this needs Linux 5.12)");
  return tree;
}

std::vector<Fd> open_sources(const protocol::JailConfig& config, std::vector<Fd>& passed) {
  std::vector<Fd> sources;
  for (const protocol::Node& node : config.nodes) {
    Fd& source = sources.emplace_back();
    if (node.tree >= 0) {
      source = std::move(passed.at(node.tree));
    } else if (node.kind == Kind::device) {
      source = open_read_only(node.source, MOUNT_ATTR_NOEXEC);
    } else if (node.kind == Kind::system || node.kind == Kind::share || node.kind == Kind::runtime) {
      source = open_read_only(node.source, MOUNT_ATTR_NODEV);
    }
  }
  return sources;
}

void attach(const Fd& tree, const char* root, const std::string& target) {
  attach_in(open_root(root).get(), tree, target);
}

void mount_proc(const char* root, const char* hide) {
  attach(new_mount("proc", {{"hidepid", hide}}, MOUNT_ATTR_NODEV), root, "/proc");
}

void build_root(const protocol::JailConfig& config, std::vector<Fd> sources) {
  // Every host has /dev, and by now we hold all that we need from it. Nothing is created on the host.
  mount_tmpfs("/dev", "");
  must(::chdir("/dev"), "enter the staging area");
  mount_tmpfs(root_folder, "");
  mount_tmpfs("disk", ",size=" + std::to_string(config.disk_bytes) +
                          ",nr_inodes=" + std::to_string(config.disk_inodes));
  const Fd root = open_root(root_folder);
  for (std::size_t i = 0; i < sources.size(); ++i) add(config.nodes[i], sources[i], root.get());
}

void make_read_only(const char* mount) {
  mount_attr change{.attr_set = MOUNT_ATTR_RDONLY};
  must(::mount_setattr(AT_FDCWD, mount, 0, &change, sizeof change), "make the jail's root read-only");
}

void enter(const char* folder) {
  must(::chdir(folder), "enter the jail's root");
  must(::syscall(SYS_pivot_root, ".", "."), "switch to the jail's root");
  must(::umount2(".", MNT_DETACH), "drop the host's mounts");
  must(::chdir("/"), "enter the jail's root");
}

}  // namespace sallyport::runner::init
