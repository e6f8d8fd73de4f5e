#include "sandbox-runner/qualify/witness.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.hpp"

namespace sallyport::runner {
namespace {

using base::Fd;

bool is_readable(int fd, int milliseconds) {
  pollfd event{fd, POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&event, 1, milliseconds)) > 0;
}

bool reach(const sockaddr_storage& address, socklen_t size, int type) {
  const Fd client(must(::socket(address.ss_family, type | SOCK_CLOEXEC, 0), "open a socket"));
  set_timeouts(client.get(), 5);
  return ::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0 &&
         (type != SOCK_DGRAM || ::send(client.get(), "?", 1, 0) == 1);
}

constexpr std::string_view folder_prefix = "/tmp/sallyport-qualify-";

void remove_folder(const std::string& path) {
  ::nftw(
      path.c_str(), [](const char* each, const struct stat*, int, FTW*) { return ::remove(each); }, 4,
      FTW_DEPTH | FTW_PHYS);
}

Fd try_lock(const std::string& path) {
  Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return folder && ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : Fd();
}

/// A folder gets the mode 755 once it is locked. With that mode, all that it holds is its owner's.
void sweep_folders() {
  for (const std::string& name : or_fail(list_folder(open_folder(AT_FDCWD, "/tmp").get()))) {
    const std::string path = "/tmp/" + name;
    struct stat info{};
    if (path.starts_with(folder_prefix) && ::lstat(path.c_str(), &info) == 0 && info.st_uid == ::geteuid() &&
        info.st_mode == (S_IFDIR | 0755) && try_lock(path)) {
      remove_folder(path);
    }
  }
}

}  // namespace

Witness::Witness(const base::IpAddress& address, int type) : type_(type) {
  size_ = base::Endpoint{address, 0}.to_sockaddr(address_);
  name_ = address.to_string();
  open();
  must(::getsockname(fd(), reinterpret_cast<sockaddr*>(&address_), &size_), "find a listener's port");
  name_ = base::Endpoint::from_sockaddr(reinterpret_cast<sockaddr*>(&address_))->to_string();
}

Witness::Witness(const std::string& path) : name_(path) {
  auto& address = reinterpret_cast<sockaddr_un&>(address_);
  address.sun_family = AF_UNIX;
  size_ = static_cast<socklen_t>(sizeof address.sun_family +
                                 path.copy(address.sun_path, sizeof address.sun_path - 1));
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  open();
  if (!path.starts_with('@')) must(::chmod(path.c_str(), 0777), "open up " + path);
}

void Witness::open() {
  const std::string step = "listen on " + name_;
  socket_.reset(must(::socket(address_.ss_family, type_ | SOCK_CLOEXEC, 0), step));
  must(::bind(fd(), reinterpret_cast<sockaddr*>(&address_), size_), step);
  if (type_ == SOCK_STREAM) must(::listen(fd(), 16), step);
}

bool Witness::was_reached() const {
  return is_readable(fd(), 0);
}

bool Witness::is_alive() const {
  return reach(address_, size_, type_) && is_readable(fd(), 5000);
}

bool accepts_connections(const std::string& endpoint) {
  const auto parsed = base::Endpoint::parse(endpoint);
  sockaddr_storage address{};
  return parsed && reach(address, parsed->to_sockaddr(address), SOCK_STREAM);
}

std::optional<base::IpAddress> own_address(int family) {
  ifaddrs* all = nullptr;
  must(::getifaddrs(&all), "list this host's addresses");
  std::optional<base::IpAddress> best;
  for (const ifaddrs* each = all; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != family || (each->ifa_flags & IFF_UP) == 0)
      continue;
    const base::IpAddress address = base::Endpoint::from_sockaddr(each->ifa_addr)->address;
    const bool needs_zone = !address.is_v4() && address.bytes()[0] == 0xfe;
    if (!needs_zone && (!best || best->is_loopback())) best = address;
  }
  ::freeifaddrs(all);
  return best;
}

Origin::Origin(std::string body)
    : listener_(base::IpAddress::v4(0x7f000001), SOCK_STREAM),
      thread_(&Origin::serve, this, std::move(body)) {}

Origin::~Origin() {
  ::shutdown(listener_.fd(), SHUT_RDWR);
  thread_.join();
}

void Origin::serve(const std::string& body) {
  const std::string reply =
      "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
      body;
  while (const Fd client{
      static_cast<int>(TEMP_FAILURE_RETRY(::accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC)))}) {
    std::array<char, 4096> request{};
    if (!is_readable(client.get(), 5000) || ::read(client.get(), request.data(), request.size()) <= 0)
      continue;
    ++requests_;
    ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }
}

TemporaryFolder::TemporaryFolder() : path_(std::string(folder_prefix) + "XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) fail("create a folder in /tmp");
  lock_.reset(must(try_lock(path_).release(), "lock " + path_));
  sweep_folders();
  must(::chmod(path_.c_str(), 0755), "open up " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  remove_folder(path_);
}

std::string TemporaryFolder::add(const std::string& name, const std::string& content) const {
  std::string path = path_ + "/" + name;
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !base::write_all(file.get(), content) || ::fchmod(file.get(), 0666) < 0) fail("write " + path);
  return path;
}

}  // namespace sallyport::runner
