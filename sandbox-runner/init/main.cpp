#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "sandbox-runner/init/init.hpp"

namespace sallyport::runner::init {
namespace {

using base::Fd;
using Kind = wire::Message::Kind;

Fd status_file;

struct Order {
  wire::Message message;
  std::vector<Fd> fds;
};

Order next_order() {
  auto packet = receive_packet(wire::channel_fd);
  if (!packet) fail("hear from the runner");
  auto message = wire::decode<wire::Message>(packet->bytes);
  if (!message) fail("understand the runner", EBADMSG);
  return {std::move(*message), std::move(packet->fds)};
}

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

  const sockaddr_in address{AF_INET, htons(wire::proxy_port), {htonl(INADDR_LOOPBACK)}};
  must(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
       "bind the proxy's port");
  must(::listen(socket.get(), SOMAXCONN), "listen on the proxy's port");
  tell({Kind::listener}, std::array{socket.get()});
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
  // A change of ids resets both. The job shares our id, and must not read our memory or descriptors.
  must(::prctl(PR_SET_DUMPABLE, 0), "make init undumpable");
  must(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to the runner");
}

Fd open_in_root(const std::string& path) {
  return Fd(must(::open((root_folder + path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open " + path));
}

void fill_home() {
  const Fd home = open_in_root("/home/job");
  for (Order order = next_order(); order.message.kind != Kind::copied; order = next_order()) {
    copy_in(order.message, home.get(), order.fds.empty() ? -1 : order.fds.front().get());
  }
}

[[noreturn]] void run_as_init(bool with_proxy) {
  must(::syscall(SYS_close_range, wire::channel_fd + 1, ~0U, 0), "close inherited descriptors");
  must(::fcntl(wire::channel_fd, F_SETFD, FD_CLOEXEC), "keep the runner's socket from the job");
  must(::setsid(), "leave the caller's terminal");
  make_network(with_proxy);
  must(::sethostname("jail", 4), "set the host name");
  must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the jail's mounts private");

  Order order = next_order();
  const auto blueprint = wire::decode<wire::Blueprint>(read_whole(order.fds.at(0).get()));
  if (!blueprint) fail("read the jail's blueprint", EBADMSG);
  const bool native = blueprint->runsc.empty();
  join_cgroups(std::span(order.fds).subspan(1, blueprint->cgroups));

  // Host paths are opened under the caller's id, since the job's may not be allowed to walk to them.
  std::vector<Fd> sources = open_sources(*blueprint, order.fds);
  const Fd runsc = native ? Fd() : open_read_only(blueprint->runsc, MOUNT_ATTR_NODEV);
  order.fds.clear();
  become(native ? wire::job_id : 0, blueprint->drop_groups);
  build_root(*blueprint, std::move(sources));
  fill_home();
  tell({Kind::built}, std::array{open_in_root("/outputs").get()});
  if (native) {  // While the runner starts its watchdog.
    make_read_only(root_folder);
    enter(root_folder);
    confine(blueprint->job);
  }
  if (next_order().message.kind != Kind::start) fail("understand the runner", EBADMSG);
  if (!native) run_under_gvisor(*blueprint, runsc);

  const pid_t child = start(blueprint->job.command, blueprint->job.environment);
  tell({Kind::ended, reap_until(child, wire::channel_fd, blueprint->backstop_ms)});
  ::_exit(0);  // The kernel now kills whatever else is in the PID namespace.
}

}  // namespace

void tell(const wire::Message& message, std::span<const int> fds) {
  const std::string bytes = wire::encode(message);
  const bool told = status_file ? ::pwrite(status_file.get(), bytes.data(), bytes.size(), 0) > 0
                                : send_packet(wire::channel_fd, bytes, fds);
  if (!told) ::_exit(1);
}

void tell_through(Fd file) {
  status_file = std::move(file);
}

void fail(std::string_view step, int code) {
  tell({Kind::failed, code, std::string(step)});
  ::_exit(1);
}

std::string read_whole(int file) {
  struct stat info{};
  must(::fstat(file, &info), "measure a file");
  std::string bytes(info.st_size, '\0');
  bytes.resize(must(::pread(file, bytes.data(), bytes.size(), 0), "read a file"));
  return bytes;
}

void write_file(int folder, const std::string& path, std::string_view content, mode_t mode) {
  const std::string step = "write " + path;
  const Fd file(
      must(::openat(folder, path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode), step));
  while (!content.empty())
    content.remove_prefix(must(::write(file.get(), content.data(), content.size()), step));
}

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
