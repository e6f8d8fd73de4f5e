// Under gVisor this program runs twice. Outside, it is init as usual, and its child is runsc, which thus has
// no more of the host in reach than a native job. Inside, it is the guest's init, and its child is the job.

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "sandbox-runner/init/init.hpp"

namespace sallyport::runner::init {
namespace {

using base::Fd;
using Kind = wire::Message::Kind;

Fd open_file(const std::string& path, int flags) {
  return Fd(must(::open(path.c_str(), flags | O_CLOEXEC, 0600), "open " + path));
}

/// Once the name is gone, only the two inits can reach the file.
Fd take_file(const std::string& path, int flags) {
  Fd file = open_file(path, flags);
  must(::unlink(path.c_str()), "remove " + path);
  return file;
}

void make_folder(const std::string& path) {
  must(::mkdir(path.c_str(), 0755), "create " + path);
}

/// What runsc needs around the guest's root, in the staging tmpfs. Returns the guest's status file.
Fd furnish(const wire::Blueprint& blueprint, const Fd& runsc) {
  const std::string ours = root_folder + std::string("/.sallyport");
  for (const char* folder : {"tmp", "dev", "exchange"}) make_folder(folder);
  make_folder(ours + "/exchange");
  write_file(AT_FDCWD, ours + "/init", read_whole(open_file("/proc/self/exe", O_RDONLY).get()), 0555);
  write_file(AT_FDCWD, "config.json", blueprint.runsc_config, 0400);

  const std::string job = wire::encode(blueprint.job);
  const std::string bounds = "mode=700,nr_inodes=3,size=" + std::to_string(job.size() + 128 * 1024);
  must(::mount("tmpfs", "exchange", "tmpfs", MS_NOSUID | MS_NODEV, bounds.c_str()), "mount a tmpfs");
  write_file(AT_FDCWD, "exchange/job", job, 0400);

  attach(runsc, ".", "/runsc");
  attach(open_read_only(root_folder + std::string("/dev/null"), 0), ".", "/dev/null");
  mount_proc(".", "off");
  return open_file("exchange/status", O_RDONLY | O_CREAT);
}

/// The guest's processes and threads.
std::uint64_t count_tasks(const std::string& folder = "/proc") {
  DIR* listing = ::opendir(folder.c_str());
  if (listing == nullptr) return 0;
  std::uint64_t count = 0;
  while (const dirent* entry = ::readdir(listing)) {
    if (entry->d_name[0] < '0' || entry->d_name[0] > '9') continue;
    // A zombie lists no task, but still counts against the limit.
    count += folder == "/proc"
                 ? std::max<std::uint64_t>(1, count_tasks(folder + "/" + entry->d_name + "/task"))
                 : 1;
  }
  ::closedir(listing);
  return count;
}

/// runsc insists on being root, so the job's files belong to the guest's root. Show that as the usual id.
void appear_as_job_user() {
  must(::unshare(CLONE_NEWUSER), "create the guest's user namespace");
  const std::string map = std::to_string(wire::job_id) + " 0 1\n";
  for (const char* path : {"/proc/self/uid_map", "/proc/self/gid_map"}) {
    must(::write(open_file(path, O_WRONLY).get(), map.data(), map.size()), "map the guest's ids");
  }
  must(::prctl(PR_SET_DUMPABLE, 0), "make the guest's init undumpable");
}

}  // namespace

void run_under_gvisor(const wire::Blueprint& blueprint, const Fd& runsc) {
  const Fd status = furnish(blueprint, runsc);
  make_read_only(root_folder);
  enter(".");
  // The gofer holds a host descriptor for each file that any process of the guest has open.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  must(::setrlimit(RLIMIT_NOFILE, &files), "raise runsc's descriptor limit");
  must(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");

  // "host" is the jail's own network namespace, which has only loopback.
  const pid_t child =
      start({"/runsc", "--root=/state", "--log=/log", "--platform=ptrace", "--ignore-cgroups",
             "--network=host", "--host-uds=none", "--host-fifo=none", "run", "--bundle=/", "job"},
            {});
  bool told_full = false;
  std::optional<wire::Message> news;
  const auto listen = [&] {
    news = wire::decode<wire::Message>(read_whole(status.get()));
    const bool full = news && (news->kind == Kind::processes_full || news->detail == "full");
    if (full && !std::exchange(told_full, true)) tell({Kind::processes_full});
  };
  const int runsc_status = reap_until(child, wire::channel_fd, blueprint.backstop_ms, listen);
  listen();
  if (!news)
    fail("start runsc: " + read_whole(open_file("/log", O_RDONLY | O_CREAT).get()).substr(0, 1000), 0);
  if (news->kind == Kind::failed && runsc_status != 0) fail(news->text.substr(0, 1000), news->number);
  tell({Kind::ended, news->kind == Kind::ended ? news->number : runsc_status});
  ::_exit(0);
}

void run_as_guest() {
  tell_through(take_file("/.sallyport/exchange/status", O_WRONLY));
  const auto job = wire::decode<wire::Job>(read_whole(take_file("/.sallyport/exchange/job", O_RDONLY).get()));
  if (!job) fail("read the job in the guest", EBADMSG);
  appear_as_job_user();
  confine(*job);
  tell({Kind::start});

  // gVisor keeps no count of refused forks, so look.
  rlimit processes{};
  ::getrlimit(RLIMIT_NPROC, &processes);
  bool full = false;
  const auto look = [&] {
    if (full || count_tasks() < processes.rlim_max) return;
    full = true;
    tell({Kind::processes_full});
  };
  const int status = reap_until(start(job->command, job->environment), -1, 0, look);
  tell({Kind::ended, status, "", full ? "full" : ""});
  ::_exit(0);
}

}  // namespace sallyport::runner::init
