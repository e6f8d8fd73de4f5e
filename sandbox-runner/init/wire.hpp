#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sandbox-runner/system/packet.hpp"

/// What the runner and the jail's init tell each other. Both are built together, so nothing is versioned.
namespace sallyport::runner::wire {

/// Init's end of its socket to the runner.
constexpr int channel_fd = 3;
/// The job's user and group id inside the jail.
constexpr unsigned job_id = 1000;
constexpr std::uint16_t proxy_port = 4750;

/// One entry of the jail's file system.
struct Node {
  enum class Kind {
    folder,
    link,     // `source` is the link's text
    file,     // `source` is the content
    system,   // a read-only bind of the host's `source`
    device,   // a bind of the host's device `source`
    share,    // the user's `source`, read-only, with its sockets and FIFOs cut off from the host
    scratch,  // a writable folder of the bounded tmpfs
    proc,
    terminals,
  };
  Kind kind = Kind::folder;
  std::string target;
  std::string source;
  /// For a share that the runner has opened already: its index among the descriptors of `build`.
  int tree = -1;

  void fields(auto& visit) { visit(kind, target, source, tree); }
};

struct ResourceLimit {
  int resource = 0;
  std::uint64_t soft = 0;
  std::uint64_t hard = 0;
  std::string flag;

  void fields(auto& visit) { visit(resource, soft, hard, flag); }
};

struct Job {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::vector<ResourceLimit> limits;

  void fields(auto& visit) { visit(command, environment, limits); }
};

struct Blueprint {
  Job job;
  std::vector<Node> nodes;
  /// The first descriptors of `build`, after the blueprint's own, are this many cgroup v1 `tasks` files.
  int cgroups = 0;
  bool drop_groups = false;
  std::uint64_t disk_bytes = 0;
  std::uint64_t disk_inodes = 0;
  /// When init ends the job by itself, in case the runner is stopped.
  std::uint64_t backstop_ms = 0;
  /// Both are empty for the native runtime.
  std::string runsc;
  std::string runsc_config;

  void fields(auto& visit) {
    visit(job, nodes, cgroups, drop_groups, disk_bytes, disk_inodes, backstop_ms, runsc, runsc_config);
  }
};

struct Message {
  enum class Kind {
    // From the runner, in this order.
    build,        // with a file that holds the Blueprint, and the descriptors that it counts
    copy_folder,  // `text` is a path under the job's home
    copy_link,    // `detail` is the link's text
    copy_file,    // with the open file
    copied,
    start,  // once init has answered `built`, when the job's clocks start too
    // From init.
    listener,        // with the listening socket
    built,           // with /outputs
    processes_full,  // the gVisor guest was seen at its process limit
    ended,           // `number` is the command's wait status
    failed,          // `text` is the step, `number` an errno or 0
  };
  Kind kind = Kind::failed;
  int number = 0;
  std::string text;
  std::string detail;

  void fields(auto& visit) { visit(kind, number, text, detail); }
};

template <typename T>
concept Scalar = std::is_scalar_v<T>;

class Writer {
 public:
  void operator()(auto&... values) { (put(values), ...); }
  std::string bytes;

 private:
  void put(Scalar auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <typename T>
  void put(std::vector<T>& items) {
    put(items.size());
    for (T& item : items) put(item);
  }
  template <typename T>
    requires std::is_class_v<T>
  void put(T& record) {
    record.fields(*this);
  }
};

/// Never reads or allocates past its input: a gVisor guest writes some of what it is given.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  void operator()(auto&... values) { (get(values), ...); }
  bool intact() const { return intact_; }

 private:
  std::string_view take(std::size_t size) {
    intact_ = intact_ && size <= rest_.size();
    const std::string_view part = rest_.substr(0, intact_ ? size : 0);
    rest_.remove_prefix(part.size());
    return part;
  }
  std::size_t count() {
    std::size_t size = 0;
    get(size);
    return size;
  }
  void get(Scalar auto& value) {
    const std::string_view part = take(sizeof value);
    if (intact_) std::memcpy(&value, part.data(), part.size());
  }
  void get(std::string& text) { text = take(count()); }
  template <typename T>
  void get(std::vector<T>& items) {
    for (std::size_t left = count(); left > 0 && intact_; --left) get(items.emplace_back());
  }
  template <typename T>
    requires std::is_class_v<T>
  void get(T& record) {
    record.fields(*this);
  }

  std::string_view rest_;
  bool intact_ = true;
};

std::string encode(auto value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

template <typename T>
std::optional<T> decode(std::string_view bytes) {
  T value;
  Reader reader(bytes);
  reader(value);
  if (!reader.intact()) return std::nullopt;
  return value;
}

}  // namespace sallyport::runner::wire
