#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/result.hpp"

namespace sallyport::runner {

struct IdRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  bool operator==(const IdRange&) const = default;
};

/// Of the ids in a uid_map or gid_map, those that accounts are least likely to use; empty if there are few.
std::optional<IdRange> spare_ids(std::string_view map);

/// Whether this id of our user namespace is the machine's root, which no job ever is.
base::Result<bool> is_host_root(uid_t uid);

/// Who a job is on the host: an id of its own if the runner has some to give, else the runner's, never root.
class Identity {
 public:
  static base::Result<Identity> acquire();

  uid_t uid() const { return uid_; }
  gid_t gid() const { return gid_; }
  bool is_own() const { return static_cast<bool>(lease_); }

  /// Makes this identity the only one in the user namespace of `pid`, where it is called `inside`.
  base::Status map_into(pid_t pid, uid_t inside_uid, gid_t inside_gid) const;

  /// A detached read-only mount of `path` on which its owner's files are the job's, so that a private input
  /// can be read. Empty if the job is the owner anyway, or if we or the file system cannot do that.
  base::Result<base::Fd> open_as_owner(const std::string& path) const;

 private:
  Identity(uid_t uid, gid_t gid, base::Fd lease) : uid_(uid), gid_(gid), lease_(std::move(lease)) {}

  uid_t uid_;
  gid_t gid_;
  base::Fd lease_;
};

}  // namespace sallyport::runner
