#include "sandbox-runner/store/sqlite_job_store.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/crypto.hpp"
#include "base/result_macros.hpp"
#include "base/text.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/files/watch.hpp"
#include "sandbox-runner/store/job_rows.hpp"
#include "sandbox-runner/store/schema.hpp"

namespace sallyport::runner::jobs {
namespace {

using Row = Database::Row;

/// No job is admitted without the reserve. A full disk spends it, so that admitted jobs can still be ended.
constexpr off_t reserve_bytes = 2 << 20;
/// Beside the reserve, a new job needs at least this much.
constexpr std::uint64_t least_free_bytes = 1 << 20;
constexpr std::int64_t jobs_per_page = 500;
/// A caller's totals are brought up to date once this many jobs have to be counted to correct them.
constexpr std::int64_t most_stale_jobs = 100;

flock byte_lock(Owner owner) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(owner), .l_len = 1};
}

std::string expiry_column(Part part) {
  switch (part) {
    case Part::inputs: return "inputs_expire";
    case Part::results: return "results_expire";
    case Part::record: break;
  }
  return "record_expires";
}

}  // namespace

base::Result<std::unique_ptr<SqliteJobStore>> SqliteJobStore::open(const std::string& state_folder) {
  const std::string folder = state_folder + "/database";
  RETURN_IF_ERROR(make_folders(state_folder, 0700));
  RETURN_IF_ERROR(make_folders(folder, 0700));
  ASSIGN_OR_RETURN(auto database, Database::open(folder + "/jobs.sqlite", schema_migrations()));

  // A record lock, because no child inherits one: it goes at the instant that this process does.
  const auto owner = static_cast<Owner>(*base::parse_unsigned(base::random_hex(7), 16) + 1);
  base::Fd owners(::open((folder + "/owners").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  flock lock = byte_lock(owner);
  if (!owners || ::fcntl(owners.get(), F_SETLK, &lock) < 0) return file_error("lock a file in", folder);
  return std::unique_ptr<SqliteJobStore>(
      new SqliteJobStore(folder, std::move(database), owner, std::move(owners)));
}

base::Status SqliteJobStore::transact(const std::function<base::Status()>& work) {
  base::Status first = database_->write(work);
  if (first || ::unlink((folder_ + "/reserve").c_str()) < 0) return first;
  return database_->write(work);
}

base::Status SqliteJobStore::reserve_space() {
  const base::Fd file(::open((folder_ + "/reserve").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const int cause = file ? ::posix_fallocate(file.get(), 0, reserve_bytes) : errno;
  if (cause != 0) return file_error("set space aside in", folder_, cause);
  struct statvfs disk{};
  if (::fstatvfs(file.get(), &disk) < 0) return file_error("measure", folder_);
  const bool out_of_inodes = disk.f_files > 0 && disk.f_favail == 0;
  if (out_of_inodes || disk.f_bavail * disk.f_frsize < least_free_bytes)
    return file_error("store a job beside", folder_, ENOSPC);
  return {};
}

base::Result<std::jthread> SqliteJobStore::watch(std::function<void()> on_change) {
  return watch_files({folder_ + "/jobs.sqlite", folder_ + "/owners"}, std::move(on_change));
}

base::Result<bool> SqliteJobStore::is_alive(Owner owner) {
  if (owner == owner_) return true;
  flock lock = byte_lock(owner);
  if (::fcntl(owners_.get(), F_GETLK, &lock) < 0) return file_error("test a lock in", folder_);
  return lock.l_type != F_UNLCK;
}

base::Result<std::optional<Job>> SqliteJobStore::find_where(const std::string& condition,
                                                            std::initializer_list<Database::Value> values) {
  std::optional<Job> job;
  const auto query = [&]() -> base::Status {
    ASSIGN_OR_RETURN(std::vector<Job> found, select_jobs(*database_, condition, values));
    if (!found.empty()) job = std::move(found.front());
    return {};
  };
  RETURN_IF_ERROR(database_->read(query));
  return job;
}

base::Result<std::optional<Job>> SqliteJobStore::find(const std::string& id) {
  return find_where("id = ?", {id});
}

base::Result<std::optional<Job>> SqliteJobStore::find_by_link(const std::string& link) {
  return find_where("link_digest = ?", {base::sha256_hex(link)});
}

base::Result<std::optional<Job>> SqliteJobStore::find_by_key(const std::string& principal,
                                                             const std::string& key) {
  return find_where("principal = ? AND idempotency_key = ?", {principal, key});
}

base::Status SqliteJobStore::for_each(const std::function<base::Status(const Job&)>& visit) {
  std::int64_t last_row = 0;
  while (true) {
    std::vector<Job> page;
    const auto query = [&]() -> base::Status {
      ASSIGN_OR_RETURN(
          page, select_jobs(*database_, "rowid > ? ORDER BY rowid LIMIT ?", {last_row, jobs_per_page}));
      if (page.empty()) return {};
      return database_->run("SELECT rowid FROM jobs WHERE id = ?", {page.back().id},
                            [&](Row& row) { last_row = row.number(); });
    };
    RETURN_IF_ERROR(database_->read(query));
    if (page.empty()) return {};
    for (const Job& job : page) RETURN_IF_ERROR(visit(job));
  }
}

base::Result<std::vector<QueueEntry>> SqliteJobStore::unfinished() {
  std::vector<QueueEntry> entries;
  RETURN_IF_ERROR(database_->run(
      "SELECT id, tenant, state, owner, cancel_requested, turn, profile FROM jobs INDEXED BY jobs_undisposed "
      "LEFT JOIN turns USING (tenant) WHERE disposed = 0 ORDER BY jobs.rowid",
      {}, [&](Row& row) {
        entries.push_back({row.text(), row.text(), find_named(states, row.text()).value_or(State::rejected),
                           static_cast<Owner>(row.number()), row.number() != 0, row.number(), row.text()});
      }));
  return entries;
}

// Counting a caller's jobs takes as long as they are many. So triggers keep their totals from some earlier
// time on, and only the jobs between that time and `since` are counted.
base::Result<Spending> SqliteJobStore::caller_totals(const std::string& principal, Time since) {
  std::int64_t totals_since = INT64_MAX;
  std::int64_t count = 0;
  std::int64_t cpu_ms = 0;
  RETURN_IF_ERROR(database_->run("SELECT since, jobs, cpu_ms FROM caller_totals WHERE principal = ?",
                                 {principal}, [&](Row& row) {
                                   totals_since = row.number();
                                   count = row.number();
                                   cpu_ms = row.number();
                                 }));
  const std::int64_t sign = to_cell(since) < totals_since ? 1 : -1;
  std::int64_t admitted_between = 0;
  RETURN_IF_ERROR(
      database_->run("SELECT count(*) FROM jobs INDEXED BY jobs_by_caller "
                     "WHERE principal = ?1 AND admitted > min(?2, ?3) AND admitted <= max(?2, ?3)",
                     {principal, to_cell(since), totals_since}, [&](Row& row) {
                       admitted_between = row.number();
                       count += sign * admitted_between;
                     }));
  std::int64_t started_between = 0;
  RETURN_IF_ERROR(
      database_->run("SELECT count(*), sum(cpu_ms) FROM jobs INDEXED BY jobs_by_start "
                     "WHERE principal = ?1 AND started_at > min(?2, ?3) AND started_at <= max(?2, ?3)",
                     {principal, to_cell(since), totals_since}, [&](Row& row) {
                       started_between = row.number();
                       cpu_ms += sign * row.number();
                     }));
  if (std::max(admitted_between, started_between) > most_stale_jobs) {
    RETURN_IF_ERROR(database_->run("INSERT OR REPLACE INTO caller_totals VALUES (?, ?, ?, ?)",
                                   {principal, to_cell(since), count, cpu_ms}));
  }
  return Spending{static_cast<std::uint64_t>(count), base::Duration(cpu_ms)};
}

base::Result<Ledger> SqliteJobStore::ledger(const std::string& principal, const std::string& workflow,
                                            Time since) {
  Ledger ledger;
  const auto query = [&]() -> base::Status {
    ASSIGN_OR_RETURN(ledger.caller, caller_totals(principal, since));
    // The totals include the grants of the running jobs that started within the period.
    RETURN_IF_ERROR(database_->run(
        "SELECT sum(cpu_ms), sum(cpu_ms * (started_at > ?)) FROM jobs INDEXED BY jobs_undisposed "
        "WHERE disposed = 0 AND state = 'running' AND principal = ?",
        {to_cell(since), principal}, [&](Row& row) {
          ledger.caller.cpu_reserved = base::Duration(row.number());
          ledger.caller.cpu_used -= base::Duration(row.number());
        }));
    return database_->run(
        "SELECT count(*), sum(cpu_ms * (state != 'running')), sum(cpu_ms * (state = 'running')), "
        "min(profile) FROM jobs INDEXED BY attempts_by_workflow "
        "WHERE principal = ? AND workflow = ? AND (started OR state = 'queued')",
        {principal, workflow}, [&](Row& row) {
          ledger.workflow = {static_cast<std::uint64_t>(row.number()), base::Duration(row.number()),
                             base::Duration(row.number())};
          ledger.workflow_profile = row.text();
        });
  };
  RETURN_IF_ERROR(database_->write(query));
  return ledger;
}

base::Result<std::vector<JobStore::Due>> SqliteJobStore::next_to_expire(Part part, std::size_t limit) {
  const std::string column = expiry_column(part);
  std::vector<Due> due;
  RETURN_IF_ERROR(database_->run(
      "SELECT id, " + column + " FROM jobs WHERE " + column + " IS NOT NULL AND disposed ORDER BY 2 LIMIT ?",
      {static_cast<std::int64_t>(limit)},
      [&](Row& row) { due.push_back({row.text(), to_time(row.number())}); }));
  return due;
}

base::Result<RetentionClock> SqliteJobStore::retention_clock() {
  RetentionClock clock;
  RETURN_IF_ERROR(
      database_->run("SELECT wall, boot, uptime, step_seen FROM retention_clock", {}, [&](Row& row) {
        clock.anchor = {to_time(row.number()), row.text(), base::Duration(row.number())};
        if (const auto seen = row.optional_number()) clock.step_seen = base::Duration(*seen);
      }));
  return clock;
}

base::Result<std::optional<std::string>> SqliteJobStore::pinned_digest(const std::string& profile) {
  std::optional<std::string> digest;
  RETURN_IF_ERROR(database_->run("SELECT digest FROM profiles WHERE name = ?", {profile},
                                 [&](Row& row) { digest = row.text(); }));
  return digest;
}

base::Result<std::vector<JobStore::Evidence>> SqliteJobStore::evidence(const std::string& fingerprint) {
  std::vector<Evidence> all;
  RETURN_IF_ERROR(
      database_->run("SELECT profile, passed, evidence FROM qualifications WHERE key = ?", {fingerprint},
                     [&](Row& row) { all.push_back({row.text(), row.number() != 0, row.text()}); }));
  return all;
}

base::Status SqliteJobStore::insert(const Job& job) {
  return insert_job_rows(*database_, job);
}

base::Status SqliteJobStore::update(const Job& job) {
  return update_job_rows(*database_, job);
}

base::Status SqliteJobStore::expire(const std::string& id, Part part) {
  if (part == Part::record) return database_->run("DELETE FROM jobs WHERE id = ?", {id});
  return database_->run("UPDATE jobs SET " + expiry_column(part) + " = NULL WHERE id = ?", {id});
}

base::Status SqliteJobStore::note_turn(const std::string& tenant) {
  return database_->run("INSERT OR REPLACE INTO turns SELECT ?, coalesce(max(turn), 0) + 1 FROM turns",
                        {tenant});
}

base::Status SqliteJobStore::save_retention_clock(const RetentionClock& clock) {
  return database_->run("INSERT OR REPLACE INTO retention_clock VALUES (1, ?, ?, ?, ?)",
                        {to_cell(clock.anchor.wall), clock.anchor.boot, clock.anchor.uptime.count(),
                         clock.step_seen ? clock.step_seen->count() : Database::Value()});
}

base::Status SqliteJobStore::pin(const std::string& profile, const std::string& digest) {
  return database_->run("INSERT OR IGNORE INTO profiles VALUES (?, ?)", {profile, digest});
}

base::Status SqliteJobStore::save_evidence(const std::string& fingerprint, const Evidence& evidence) {
  return database_->run("INSERT OR REPLACE INTO qualifications VALUES (?, ?, ?, ?)",
                        {fingerprint, evidence.profile, evidence.passed, evidence.json});
}

}  // namespace sallyport::runner::jobs
