#pragma once

#include <functional>

#include "sandbox-runner/jail/jailer.hpp"
#include "sandbox-runner/jobs/host.hpp"
#include "sandbox-runner/jobs/reasons.hpp"
#include "sandbox-runner/jobs/store.hpp"

namespace sallyport::runner {

/// Takes a line for the operator. No line holds a job's own text.
using Log = std::function<void(const std::string&)>;

/// Ends the job with `reason` if it is still active, once nothing of it runs, and then disposes of it.
void wind_up(Store& store, const std::string& id, std::string_view reason, const std::string& message = "");

/// Returns at once for a running job, whose owner will stop it.
void cancel_job(Store& store, const std::string& id);

struct Recovery {
  std::vector<std::string> jobs;
  /// What could not be done yet. The next recovery tries again.
  std::vector<std::string> errors;
};
/// Winds up every job that no living process attends to, and applies retention.
Recovery recover_jobs(Store& store, const std::function<bool(const std::string&)>& is_attended);

/// Takes jobs from request to disposal. Any number of threads may use it at once.
class Lifecycle {
 public:
  Lifecycle(const std::string& service_file, const std::string& state, Log log);

  Store& store() { return store_; }
  /// Throws a Failure while the service file is broken.
  std::shared_ptr<const Service> service() { return source_.current(); }

  /// Throws Refused unless the profile is as it was pinned, and the host has passed for it as it is now.
  Fingerprint require_qualified(const Service& service, const Profile& profile);
  /// By profile, how `require_qualified` last ended.
  std::map<std::string, bool> standing();

  struct Admitted {
    std::string id;
    /// Otherwise the idempotency key has named an earlier job, which is not the caller's to execute.
    bool is_new = false;
  };
  /// Throws Refused, or a Failure for a broken service file.
  Admitted submit(const std::string& principal, std::string_view request, const std::string& idempotency_key);

  /// Waits for the job's turn, and returns when it has ended. `interrupt` cancels it.
  void execute(const std::string& id, const Cancellation& interrupt);

  /// Logs what it does, and returns the jobs that it wound up.
  std::vector<std::string> recover();

 private:
  class Attempt;

  void qualify_if_needed(const Service& service, const Profile& profile, const Fingerprint& fingerprint);
  Admitted admit(const Service& service, Job job, const Store::Ticket& ticket);
  void attend(const std::string& id, bool attended);

  const Jailer jailer_;
  ServiceSource source_;
  Store store_;
  const Log log_;

  /// An input passes through memory on its way to the snapshot, so a burst of requests takes turns.
  std::mutex admitting_;
  std::mutex qualifying_;
  /// By profile and fingerprint: when the host last failed, and how.
  std::map<std::string, std::pair<Moment, std::string>> failures_;

  std::mutex mutex_;
  Names attended_;
  std::map<std::string, bool> standing_;
};

}  // namespace sallyport::runner
