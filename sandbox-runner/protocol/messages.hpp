#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "sandbox-runner/protocol/codec.hpp"

/// What the runner and a jail's init tell each other, one message to a packet.
///
///     runner                              init
///                                         Listening, if the jail has a proxy
///     Build, any Copy..., Start
///                                         Mounted, Ready
///     Exec, Put, Get, Signal              Exited, ProcessLimitReached
///
/// Init may send Failed at any time, and then exits. It also exits when the runner's end of the socket
/// closes. Under gVisor the socket passes to the guest after Mounted, so all that follows is untrusted.
namespace sallyport::runner::protocol {

/// Init's end of the socket. runsc passes only the standard streams into a guest.
constexpr int channel_fd = 0;

/// Chosen by the runner, and never used twice in one jail.
using ProcessId = std::uint64_t;

/// With a file that holds the JailConfig, and the descriptors that it counts.
struct Build {};

// The paths of these three lie under the job's home.
struct CopyFolder {
  std::string path;
  void fields(auto& visit) { visit(path); }
};
struct CopyLink {
  std::string path;
  std::string text;
  void fields(auto& visit) { visit(path, text); }
};
/// With the open file.
struct CopyFile {
  std::string path;
  void fields(auto& visit) { visit(path); }
};

struct Start {};

/// It travels in a file, since it can be larger than a packet.
struct Command {
  std::vector<std::string> arguments;
  /// NAME=VALUE, added to the jail's own.
  std::vector<std::string> environment;
  std::string directory;
  void fields(auto& visit) { visit(arguments, environment, directory); }
};
/// With the three standard streams, and a file that holds the Command.
struct Exec {
  ProcessId id = 0;
  bool ends_jail = false;
  void fields(auto& visit) { visit(id, ends_jail); }
};

// A process of the jail does each transfer, and exits with an errno or 0.
using ChunkSize = std::uint64_t;
/// With a pipe that brings chunks, each after its size. Only a last chunk of size 0 makes the file appear.
struct Put {
  ProcessId id = 0;
  std::string path;
  void fields(auto& visit) { visit(id, path); }
};
/// With a pipe that takes the file's bytes.
struct Get {
  ProcessId id = 0;
  std::string path;
  void fields(auto& visit) { visit(id, path); }
};

struct Signal {
  ProcessId id = 0;
  int number = 0;
  void fields(auto& visit) { visit(id, number); }
};

using Request = std::variant<Build, CopyFolder, CopyLink, CopyFile, Start, Exec, Put, Get, Signal>;

/// With the socket on which the proxy is to accept.
struct Listening {};
/// With /outputs.
struct Mounted {};
/// Every protection is in place.
struct Ready {};
struct Exited {
  ProcessId id = 0;
  int wait_status = 0;
  void fields(auto& visit) { visit(id, wait_status); }
};
/// Only a gVisor guest sends it. Otherwise the cgroup tells.
struct ProcessLimitReached {};
struct Failed {
  std::string step;
  /// An errno, or 0.
  int code = 0;
  void fields(auto& visit) { visit(step, code); }
};

using Event = std::variant<Listening, Mounted, Ready, Exited, ProcessLimitReached, Failed>;

}  // namespace sallyport::runner::protocol
