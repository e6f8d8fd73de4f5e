#pragma once

#include <optional>

#include "base/fd.hpp"
#include "sandbox-runner/jobs/database.hpp"
#include "sandbox-runner/jobs/job.hpp"
#include "sandbox-runner/service/service_file.hpp"

namespace sallyport::runner {

/// The --state folder, which any number of threads and processes may share. Each change is on the disk when
/// its function returns. Functions throw a Failure when the disk fails, and Refused where they say so.
class Store {
 public:
  explicit Store(const std::string& folder);

  const std::string& folder() const { return folder_; }
  JobFolder folder_of(const std::string& id) const { return {folder_ + "/jobs/" + id}; }
  /// Where a job's files are gathered before it is admitted. If this process dies, they are swept away.
  JobFolder incoming(const std::string& id) const;

  /// Refuses a profile that this store has seen with another digest.
  void pin_profile(const Profile& profile);
  /// The qualification that this profile passed for this key. For an empty profile, that of any, if none
  /// failed.
  std::optional<std::string> evidence(const std::string& key, const std::string& profile);
  void keep_evidence(const std::string& key, const std::string& profile, bool passed,
                     const std::string& json);

  struct Ticket {
    std::string idempotency_key;
    std::string request_digest;
  };
  /// The job that has this principal's key already. Refuses a key that came with another request.
  std::optional<std::string> repeat_of(const std::string& principal, const Ticket& ticket);
  /// Refuses a job for which the queue or a budget has no room.
  void check_room(const Job& job, const Service& service);
  /// Checks the above again and queues the job, as one step. Returns its id, or that of the job that it
  /// repeats.
  std::string admit(const Job& job, const Ticket& ticket, const Service& service);

  enum class Turn { wait, gone, no_budget, go };
  /// On `go` the job is running, and `cpu_time` of its budgets is set aside for it.
  Turn start(const Job& job, const Service& service, const std::vector<std::string>& cgroups,
             base::Duration& cpu_time);
  void configure(const std::string& id, const std::string& qualification, const std::string& configuration);
  /// Without `used`, the job is charged all that was set aside.
  void stop_execution(const std::string& id, std::optional<base::Duration> used);
  void complete_inspection(const std::string& id, const Digests& digests);
  /// Returns false, and releases nothing, if the job was cancelled first.
  bool release(const std::string& id, base::Duration link_time);
  /// Ends a job that is still active.
  void reject(const std::string& id, std::string_view reason, const std::string& message);
  void mark_disposed(const std::string& id);
  /// A queued job ends at once, and then this returns true. A running one is left to its owner.
  bool request_cancel(const std::string& id);
  bool is_cancel_requested(const std::string& id);

  std::optional<Job> find(const std::string& id);
  std::optional<Job> find_by_link(const std::string& link);
  /// Oldest first.
  std::vector<std::string> ids();
  std::vector<std::string> cgroups_of(const std::string& id);
  struct Counts {
    std::int64_t queued = 0;
    std::int64_t running = 0;
    std::int64_t undisposed = 0;
  };
  Counts counts();

  /// The jobs that are not disposed of, and whose owner is dead or is this process.
  std::vector<std::string> unattended();
  /// Removes what is past its retention, and what dead processes had gathered.
  void expire();

 private:
  /// A transaction that may spend the reserve.
  void change(const std::function<void()>& work);
  void keep_reserve() const;
  bool is_alive(std::int64_t owner) const;
  bool has_event(const std::string& id, std::string_view event);
  void add_event(const std::string& id, std::string_view event);
  void end(const std::string& id, std::string_view reason, const std::string& message);
  /// The CPU time that the job's workflow and its caller have left, counting running jobs or not.
  std::pair<std::int64_t, std::int64_t> cpu_left(const Job& job, const Service& service, bool with_running);

  std::string folder_;
  Database database_;
  /// This process's number, which is also the byte of `owners_` that it keeps locked for as long as it lives.
  std::int64_t owner_;
  base::Fd owners_;
};

}  // namespace sallyport::runner
