#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "sandbox-runner/init/init.hpp"

namespace sallyport::runner::init {
namespace {

using base::Fd;

/// Ignored and blocked signals survive exec, and would reach the job.
void reset_signals() {
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

void verify_loopback_is_alone() {
  struct if_nameindex* interfaces = ::if_nameindex();
  if (interfaces == nullptr) fail("list the jail's network interfaces");
  for (const auto* each = interfaces; each->if_name != nullptr; ++each) {
    if (std::string_view(each->if_name) == "lo") continue;
    fail("verify that loopback is the jail's only interface: it also has " + std::string(each->if_name) +
             "; if a tunnel module adds that, run `sysctl net.core.fb_tunnels_only_for_init_net=1`",
         0);
  }
  ::if_freenameindex(interfaces);
}

void make_network(bool with_proxy) {
  must(::unshare(CLONE_NEWNET), "create the network namespace");
  const Fd socket(must(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  ifreq loopback{};
  std::memcpy(loopback.ifr_name, "lo", 3);
  loopback.ifr_flags = IFF_UP;
  must(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback), "bring up loopback");
  verify_loopback_is_alone();
  if (!with_proxy) return;

  const sockaddr_in address{AF_INET, htons(protocol::proxy_port), {htonl(INADDR_LOOPBACK)}};
  must(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
       "bind the proxy's port");
  must(::listen(socket.get(), SOMAXCONN), "listen on the proxy's port");
  send(protocol::Listening{}, std::array{socket.get()});
}

void join_cgroups(std::span<const Fd> tasks) {
  // A thread that moves itself avoids the kernel's global lock, which takes over 10 ms on an idle machine.
  for (const Fd& file : tasks) must(::write(file.get(), "0", 1), "join the job's cgroup");
  must(::unshare(CLONE_NEWCGROUP), "create the cgroup namespace");
}

/// Capabilities in the jail's user namespace outlast this, until `confine`.
void become(unsigned id, bool drop_groups) {
  if (drop_groups) must(::syscall(SYS_setgroups, 0, nullptr), "drop supplementary groups");
  must(::setresgid(id, id, id), "take the job's group id");
  must(::setresuid(id, id, id), "take the job's user id");
  // A change of ids resets this. The job shares our id, and must not read our memory or descriptors.
  must(::prctl(PR_SET_DUMPABLE, 0), "make init undumpable");
}

Fd open_in_root(const std::string& path) {
  return Fd(must(::open((root_folder + path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open " + path));
}

/// Returns the configuration, once the job's root stands in the staging area.
protocol::JailConfig build() {
  auto [request, fds] = receive();
  if (!std::holds_alternative<protocol::Build>(request)) fail("understand the runner", EBADMSG);
  auto config = protocol::decode<protocol::JailConfig>(read_whole(fds.at(0).get()));
  if (!config) fail("read the jail's configuration", EBADMSG);
  join_cgroups(std::span(fds).subspan(1, config->cgroups));
  // Host paths are opened under the caller's id, since the job's may not be allowed to walk to them.
  std::vector<Fd> sources = open_sources(*config, fds);
  become(config->uid, config->drop_groups);
  build_root(*config, std::move(sources));
  return std::move(*config);
}

void run_as_init(bool with_proxy) {
  must(::syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0), "close inherited descriptors");
  must(::setsid(), "leave the caller's terminal");
  make_network(with_proxy);
  must(::sethostname("jail", 4), "set the host name");
  must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the jail's mounts private");
  const protocol::JailConfig config = build();
  fill_home(open_in_root("/home/job").get());
  send(protocol::Mounted{}, std::array{open_in_root("/outputs").get()});
  std::visit([&](const auto& runtime) { run(runtime, config); }, config.runtime);
}

}  // namespace
}  // namespace sallyport::runner::init

int main(int argc, char** argv) {
  namespace init = sallyport::runner::init;
  const std::string_view mode = argc == 2 ? argv[1] : "";
  if (::getpid() != 1) return 2;
  init::reset_signals();
  ::umask(022);
  if (mode == "guest") init::run_as_guest();
  init::run_as_init(mode == "proxied");
}
