#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "base/ip.hpp"
#include "sandbox-runner/system/os.hpp"

/// The host's side of each attempt that `qualify` makes. Everything here throws a Failure.
namespace sallyport::runner {

/// A socket on the host that no job should reach, and that remembers whether one did.
class Witness {
 public:
  /// On a free port. `type` is SOCK_STREAM or SOCK_DGRAM.
  Witness(const base::IpAddress& address, int type);
  /// A Unix socket that anyone may connect to. A leading "@" makes it abstract.
  explicit Witness(const std::string& path);

  const std::string& name() const { return name_; }
  int fd() const { return socket_.get(); }
  bool was_reached() const;
  /// Reaches it from the host, so that a dead witness cannot pass for a denial. Ask `was_reached` first.
  bool is_alive() const;

 private:
  void open();

  sockaddr_storage address_{};
  socklen_t size_ = 0;
  int type_ = SOCK_STREAM;
  std::string name_;
  base::Fd socket_;
};

/// Whether the host can open a TCP connection to "ADDRESS:PORT".
bool accepts_connections(const std::string& endpoint);

/// An address of this host in the family: one on a real interface if there is any, else loopback.
std::optional<base::IpAddress> own_address(int family);

/// A web server on loopback that answers every request with `body`.
class Origin {
 public:
  explicit Origin(std::string body);
  Origin(const Origin&) = delete;
  ~Origin();

  const std::string& name() const { return listener_.name(); }
  int requests() const { return requests_; }

 private:
  void serve(const std::string& body);

  Witness listener_;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

/// A temporary folder, removed with the files in it. Making one removes those of runners that were killed.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  /// Creates a file that anyone may read and write, so that only the jail protects it. Returns its path.
  std::string add(const std::string& name, const std::string& content) const;

 private:
  std::string path_;
  base::Fd lock_;
};

}  // namespace sallyport::runner
