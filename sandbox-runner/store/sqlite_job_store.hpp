#pragma once

#include "base/fd.hpp"
#include "sandbox-runner/jobs/job_store.hpp"
#include "sandbox-runner/store/database.hpp"

namespace sallyport::runner::jobs {

/// The records in STATE/database, on a local file system.
class SqliteJobStore : public JobStore {
 public:
  /// Makes the folder if it is missing. A process may have only one store open on it.
  static base::Result<std::unique_ptr<SqliteJobStore>> open(const std::string& state_folder);

  base::Status transact(const std::function<base::Status()>& work) override;
  base::Status reserve_space() override;
  base::Result<std::jthread> watch(std::function<void()> on_change) override;
  Owner owner() const override { return owner_; }
  base::Result<bool> is_alive(Owner owner) override;

  base::Result<std::optional<Job>> find(const std::string& id) override;
  base::Result<std::optional<Job>> find_by_link(const std::string& link) override;
  base::Result<std::optional<Job>> find_by_key(const std::string& principal, const std::string& key) override;
  base::Status for_each(const std::function<base::Status(const Job&)>& visit) override;
  base::Result<std::vector<QueueEntry>> unfinished() override;
  base::Result<Ledger> ledger(const std::string& principal, const std::string& workflow, Time since) override;
  base::Result<std::vector<Due>> next_to_expire(Part part, std::size_t limit) override;
  base::Result<RetentionClock> retention_clock() override;
  base::Result<std::optional<std::string>> pinned_digest(const std::string& profile) override;
  base::Result<std::vector<Evidence>> evidence(const std::string& fingerprint) override;

  base::Status insert(const Job& job) override;
  base::Status update(const Job& job) override;
  base::Status expire(const std::string& id, Part part) override;
  base::Status note_turn(const std::string& tenant) override;
  base::Status save_retention_clock(const RetentionClock& clock) override;
  base::Status pin(const std::string& profile, const std::string& digest) override;
  base::Status save_evidence(const std::string& fingerprint, const Evidence& evidence) override;

 protected:
  /// A subclass takes over a store that is open already.
  SqliteJobStore(SqliteJobStore&&) = default;

 private:
  SqliteJobStore(std::string folder, std::unique_ptr<Database> database, Owner owner, base::Fd owners)
      : folder_(std::move(folder)),
        database_(std::move(database)),
        owner_(owner),
        owners_(std::move(owners)) {}

  base::Result<std::optional<Job>> find_where(const std::string& condition,
                                              std::initializer_list<Database::Value> values);
  base::Result<Spending> caller_totals(const std::string& principal, Time since);

  std::string folder_;
  std::unique_ptr<Database> database_;
  /// It is also the byte of `owners_` that this process keeps locked for as long as it lives.
  Owner owner_;
  base::Fd owners_;
};

}  // namespace sallyport::runner::jobs
