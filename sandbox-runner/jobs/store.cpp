#include "sandbox-runner/jobs/store.hpp"

#include <fcntl.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/jobs/reasons.hpp"

namespace sallyport::runner {
namespace {

/// The schema's version is the number of these that it has had. Add to the end; never edit one.
constexpr std::array migrations{R"(
  CREATE TABLE profiles (name TEXT PRIMARY KEY, digest TEXT NOT NULL);
  CREATE TABLE qualifications (key TEXT, profile TEXT, passed INTEGER NOT NULL, evidence TEXT NOT NULL,
                               PRIMARY KEY (key, profile));
  CREATE TABLE jobs (
    id TEXT PRIMARY KEY, tenant TEXT NOT NULL, principal TEXT NOT NULL, workflow TEXT NOT NULL,
    profile TEXT NOT NULL, profile_digest TEXT NOT NULL, classification TEXT NOT NULL, recipient TEXT NOT NULL,
    code_digest TEXT NOT NULL, request_digest TEXT NOT NULL, idempotency_key TEXT, owner INTEGER NOT NULL,
    admitted INTEGER NOT NULL, inputs_expire INTEGER, results_expire INTEGER, record_expires INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', reason TEXT, message TEXT, cancel_requested INTEGER NOT NULL DEFAULT 0,
    started INTEGER NOT NULL DEFAULT 0, disposed INTEGER NOT NULL DEFAULT 0, cpu_ms INTEGER NOT NULL DEFAULT 0,
    cgroups TEXT, qualification TEXT, configuration TEXT, link TEXT, link_digest TEXT UNIQUE, link_expires INTEGER,
    UNIQUE (principal, idempotency_key));
  CREATE INDEX jobs_by_workflow ON jobs (principal, workflow);
  CREATE INDEX jobs_by_caller ON jobs (principal, admitted);
  CREATE INDEX jobs_undisposed ON jobs (state) WHERE disposed = 0;
  CREATE INDEX jobs_by_inputs_expire ON jobs (inputs_expire);
  CREATE INDEX jobs_by_results_expire ON jobs (results_expire);
  CREATE INDEX jobs_by_record_expires ON jobs (record_expires);
  CREATE TABLE events (job TEXT REFERENCES jobs ON DELETE CASCADE, event TEXT, time INTEGER NOT NULL,
                       UNIQUE (job, event));
  CREATE TABLE inputs (job TEXT REFERENCES jobs ON DELETE CASCADE, name TEXT, input TEXT NOT NULL,
                       digest TEXT NOT NULL, PRIMARY KEY (job, name));
  CREATE TABLE results (job TEXT REFERENCES jobs ON DELETE CASCADE, name TEXT, digest TEXT NOT NULL,
                        PRIMARY KEY (job, name));
)"};

constexpr off_t reserve_bytes = 2 << 20;

std::string prepare(const std::string& folder) {
  make_folders(folder, 0700);
  for (const char* name : {"/database", "/incoming", "/jobs"}) make_folders(folder + name, 0700);
  return real_path(folder).value_or(folder);
}

flock byte_lock(std::int64_t offset) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

std::int64_t number(const std::string& cell) {
  return static_cast<std::int64_t>(base::parse_unsigned(cell).value_or(0));
}

}  // namespace

Moment now() {
  return std::chrono::duration_cast<base::Duration>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

Store::Store(const std::string& folder)
    : folder_(prepare(folder)),
      database_(folder_ + "/database/jobs.sqlite", migrations),
      owner_(static_cast<std::int64_t>(*base::parse_unsigned(random_name(7), 16))),
      owners_(must(::open((folder_ + "/database/owners").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                   "write to " + base::printable(folder_))) {
  // A record lock, because no child inherits one: it goes at the instant that this process does.
  flock lock = byte_lock(owner_);
  must(::fcntl(owners_.get(), F_SETLK, &lock), "lock a file in " + base::printable(folder_));
}

bool Store::is_alive(std::int64_t owner) const {
  flock lock = byte_lock(owner);
  must(::fcntl(owners_.get(), F_GETLK, &lock), "test a lock in " + base::printable(folder_));
  return owner == owner_ || lock.l_type != F_UNLCK;
}

JobFolder Store::incoming(const std::string& id) const {
  return {folder_ + "/incoming/" + std::to_string(owner_) + "-" + id};
}

// No job is admitted without the reserve, and a full disk spends it, so that admitted jobs can still be
// ended.
void Store::keep_reserve() const {
  const std::string path = folder_ + "/database/reserve";
  const base::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (const int cause = file ? ::posix_fallocate(file.get(), 0, reserve_bytes) : errno; cause != 0) {
    fail("set space aside in " + base::printable(folder_), cause);
  }
}

void Store::change(const std::function<void()>& work) {
  try {
    database_.transaction(work);
  } catch (const Failure&) {
    if (::unlink((folder_ + "/database/reserve").c_str()) < 0) throw;
    database_.transaction(work);
  }
}

void Store::pin_profile(const Profile& profile) {
  const auto pinned = [&] {
    return database_.query("SELECT digest FROM profiles WHERE name = ?", {profile.name});
  };
  if (pinned().empty())
    database_.query("INSERT OR IGNORE INTO profiles VALUES (?, ?)", {profile.name, profile.digest});
  if (pinned().at(0)[0] == profile.digest) return;
  throw Refused("profile_changed", "the profile " + profile.name +
                                       " was edited without raising its version; "
                                       "restore it, and give the new settings a new version");
}

std::optional<std::string> Store::evidence(const std::string& key, const std::string& profile) {
  const auto rows = database_.query(
      "SELECT evidence, passed FROM qualifications WHERE key = ? AND ? IN (profile, '') ORDER BY passed "
      "LIMIT 1",
      {key, profile});
  return rows.empty() || rows[0][1] != "1" ? std::nullopt : std::optional(rows[0][0]);
}

void Store::keep_evidence(const std::string& key, const std::string& profile, bool passed,
                          const std::string& json) {
  database_.query("INSERT OR REPLACE INTO qualifications VALUES (?, ?, ?, ?)",
                  {key, profile, passed ? 1 : 0, json});
}

std::optional<std::string> Store::repeat_of(const std::string& principal, const Ticket& ticket) {
  const auto rows =
      database_.query("SELECT id, request_digest FROM jobs WHERE principal = ? AND idempotency_key = ?",
                      {principal, ticket.idempotency_key});
  if (rows.empty()) return std::nullopt;
  if (rows[0][1] == ticket.request_digest) return rows[0][0];
  throw Refused("idempotency_conflict", "this idempotency key came with another request before");
}

std::pair<std::int64_t, std::int64_t> Store::cpu_left(const Job& job, const Service& service,
                                                      bool with_running) {
  const Principal& caller = service.principals.at(job.principal);
  const std::string spent =
      "SELECT sum(cpu_ms) FROM jobs WHERE (?1 OR state != 'running') AND principal = ?2 AND ";
  const int all = with_running ? 1 : 0;
  return {service.profiles.at(job.request.profile).retry.cpu_time.count() -
              database_.number(spent + "workflow = ?3", {all, job.principal, job.request.workflow}),
          caller.budget.cpu_time.count() -
              database_.number(spent + "admitted > ?3", {all, job.principal, now() - caller.period.count()})};
}

void Store::check_room(const Job& job, const Service& service) {
  const Principal& caller = service.principals.at(job.principal);
  const Budget& retry = service.profiles.at(job.request.profile).retry;
  const auto attempts = database_.query(
      "SELECT profile FROM jobs WHERE principal = ? AND workflow = ? AND (started OR state = 'queued')",
      {job.principal, job.request.workflow});
  // Another profile could have larger limits, or a larger budget.
  if (!attempts.empty() && attempts[0][0] != job.request.profile) {
    throw Refused("workflow_profile_differs",
                  "this workflow began with " + attempts[0][0] + ", and has to keep it");
  }
  const auto [workflow_cpu, caller_cpu] = cpu_left(job, service, false);
  if (attempts.size() >= retry.jobs || workflow_cpu <= 0) {
    throw Refused("retry_budget_exhausted",
                  "this workflow has used its " +
                      (workflow_cpu > 0 ? std::to_string(retry.jobs) + " attempts"
                                        : base::format_duration(retry.cpu_time) + " of CPU time"));
  }
  const std::uint64_t recent =
      database_.number("SELECT count(*) FROM jobs WHERE principal = ? AND admitted > ?",
                       {job.principal, now() - caller.period.count()});
  if (recent >= caller.budget.jobs || caller_cpu <= 0) {
    throw Refused("caller_budget_exhausted", "you may run " + std::to_string(caller.budget.jobs) +
                                                 " jobs and use " +
                                                 base::format_duration(caller.budget.cpu_time) +
                                                 " of CPU time in " + base::format_duration(caller.period));
  }
  const Counts load = counts();
  if (static_cast<std::uint64_t>(load.queued + load.running) >= service.max_waiting + service.max_running) {
    throw Refused("queue_full", "the queue is full; try again later");
  }
  keep_reserve();
}

std::string Store::admit(const Job& job, const Ticket& ticket, const Service& service) {
  std::optional<std::string> earlier;
  database_.transaction([&] {
    earlier = repeat_of(job.principal, ticket);
    if (earlier) return;
    check_room(job, service);
    const Moment time = now();
    const Retention& keep = service.retention;
    database_.query(
        "INSERT INTO jobs (id, tenant, principal, workflow, profile, profile_digest, classification, "
        "recipient, "
        "code_digest, request_digest, idempotency_key, owner, admitted, inputs_expire, results_expire, "
        "record_expires) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?)",
        {job.id, job.tenant, job.principal, job.request.workflow, job.request.profile, job.profile_digest,
         job.classification, job.request.recipient, job.code_digest, ticket.request_digest,
         ticket.idempotency_key, owner_, time, time + std::min(keep.inputs, keep.records).count(),
         time + std::min(keep.results, keep.records).count(), time + keep.records.count()});
    for (const auto& [name, input] : job.request.inputs) {
      database_.query("INSERT INTO inputs VALUES (?, ?, ?, ?)",
                      {job.id, name, input, job.input_digests.at(name)});
    }
    add_event(job.id, "admitted");
  });
  return earlier.value_or(job.id);
}

Store::Turn Store::start(const Job& job, const Service& service, const std::vector<std::string>& cgroups,
                         base::Duration& cpu_time) {
  Turn turn = Turn::gone;
  change([&] {
    if (database_.number("SELECT state = 'queued' FROM jobs WHERE id = ?", {job.id}) == 0) return;
    const auto grant = [&](bool with_running) {
      const auto [workflow, caller] = cpu_left(job, service, with_running);
      return std::min({service.profiles.at(job.request.profile).limits.cpu_time.count(), workflow, caller});
    };
    cpu_time = base::Duration(grant(false));
    // What running jobs have set aside mostly comes back, so wait for it rather than start with less.
    const bool crowded = static_cast<std::uint64_t>(counts().running) >= service.max_running;
    turn = cpu_time.count() <= 0                       ? Turn::no_budget
           : crowded || grant(true) < cpu_time.count() ? Turn::wait
                                                       : Turn::go;
    if (turn != Turn::go) return;
    database_.query("UPDATE jobs SET state = 'running', started = 1, cpu_ms = ?, cgroups = ? WHERE id = ?",
                    {cpu_time.count(), base::join(cgroups, "\n"), job.id});
    add_event(job.id, "started");
  });
  return turn;
}

void Store::configure(const std::string& id, const std::string& qualification,
                      const std::string& configuration) {
  change([&] {
    database_.query("UPDATE jobs SET qualification = ?, configuration = ? WHERE id = ?",
                    {qualification, configuration, id});
  });
}

void Store::stop_execution(const std::string& id, std::optional<base::Duration> used) {
  change([&] {
    if (!has_event(id, "started") || has_event(id, "execution_stopped")) return;
    if (used) database_.query("UPDATE jobs SET cpu_ms = ? WHERE id = ?", {used->count(), id});
    add_event(id, "execution_stopped");
  });
}

void Store::complete_inspection(const std::string& id, const Digests& digests) {
  change([&] {
    for (const auto& [name, digest] : digests)
      database_.query("INSERT INTO results VALUES (?, ?, ?)", {id, name, digest});
    add_event(id, "inspection_completed");
  });
}

bool Store::release(const std::string& id, base::Duration link_time) {
  const std::string link = base::random_hex(32);
  bool released = false;
  change([&] {
    released =
        has_event(id, "inspection_completed") &&
        !database_
             .query(
                 "UPDATE jobs SET state = 'released', link = ?, link_digest = ?, link_expires = min(?, "
                 "results_expire) WHERE id = ? AND state = 'running' AND NOT cancel_requested RETURNING id",
                 {link, base::sha256_hex(link), now() + link_time.count(), id})
             .empty();
    if (released) add_event(id, "released");
  });
  return released;
}

void Store::end(const std::string& id, std::string_view reason, const std::string& message) {
  const Ending* ending = find_ending(reason);
  if (ending == nullptr || reason.empty())
    throw std::logic_error("no job can end with " + base::quote(reason));
  const auto ended = database_.query(
      "UPDATE jobs SET state = ?, reason = ?, message = ? WHERE id = ? AND state IN ('queued', 'running') "
      "RETURNING id",
      {ending->state, reason, message, id});
  if (!ended.empty()) add_event(id, "rejected");
}

void Store::reject(const std::string& id, std::string_view reason, const std::string& message) {
  change([&] { end(id, reason, message); });
}

void Store::mark_disposed(const std::string& id) {
  change([&] {
    if (!database_.query("UPDATE jobs SET disposed = 1 WHERE id = ? RETURNING id", {id}).empty())
      add_event(id, "disposed");
  });
}

bool Store::request_cancel(const std::string& id) {
  bool was_queued = false;
  change([&] {
    const auto rows = database_.query(
        "UPDATE jobs SET cancel_requested = 1 WHERE id = ? AND state IN ('queued', 'running') RETURNING "
        "state",
        {id});
    was_queued = !rows.empty() && rows[0][0] == "queued";
    if (was_queued) end(id, "cancelled", "");
  });
  return was_queued;
}

bool Store::is_cancel_requested(const std::string& id) {
  return database_.number("SELECT cancel_requested FROM jobs WHERE id = ?", {id}) != 0;
}

bool Store::has_event(const std::string& id, std::string_view event) {
  return database_.number("SELECT count(*) FROM events WHERE job = ? AND event = ?", {id, event}) != 0;
}

void Store::add_event(const std::string& id, std::string_view event) {
  database_.query("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", {id, event, now()});
}

std::optional<Job> Store::find(const std::string& id) {
  // One statement, so that the state and the events are of one moment.
  const auto rows = database_.query(
      "SELECT tenant, principal, profile, recipient, workflow, profile_digest, classification, code_digest, "
      "state, "
      "reason, message, configuration, qualification, cpu_ms, link, link_expires, event, time "
      "FROM jobs JOIN events ON job = id WHERE id = ? ORDER BY events.rowid",
      {id});
  if (rows.empty()) return std::nullopt;
  const auto& row = rows[0];
  Job job{.id = id,
          .tenant = row[0],
          .principal = row[1],
          .request = {.profile = row[2], .recipient = row[3], .workflow = row[4]},
          .profile_digest = row[5],
          .classification = row[6],
          .code_digest = row[7],
          .state = row[8],
          .reason = row[9],
          .message = row[10],
          .configuration = row[11],
          .qualification = row[12],
          .cpu_ms = number(row[13]),
          .link = row[14],
          .link_expires = number(row[15])};
  for (const auto& each : rows) job.events.push_back({each[16], number(each[17])});
  for (const auto& each : database_.query("SELECT name, input, digest FROM inputs WHERE job = ?", {id})) {
    job.request.inputs[each[0]] = each[1];
    job.input_digests[each[0]] = each[2];
  }
  for (const auto& each : database_.query("SELECT name, digest FROM results WHERE job = ?", {id})) {
    job.result_digests[each[0]] = each[1];
  }
  return job;
}

// By digest, so that the time of the search says nothing about any link.
std::optional<Job> Store::find_by_link(const std::string& link) {
  const auto rows = database_.query("SELECT id FROM jobs WHERE link_digest = ?", {base::sha256_hex(link)});
  return rows.empty() ? std::nullopt : find(rows[0][0]);
}

std::vector<std::string> Store::ids() {
  std::vector<std::string> all;
  for (const auto& row : database_.query("SELECT id FROM jobs ORDER BY rowid")) all.push_back(row[0]);
  return all;
}

std::vector<std::string> Store::cgroups_of(const std::string& id) {
  const auto rows = database_.query("SELECT cgroups FROM jobs WHERE id = ? AND cgroups != ''", {id});
  if (rows.empty()) return {};
  const auto folders = base::split(rows[0][0], '\n');
  return {folders.begin(), folders.end()};
}

Store::Counts Store::counts() {
  const auto row = database_.query(
      "SELECT sum(state = 'queued'), sum(state = 'running'), sum(state NOT IN ('queued', 'running')) "
      "FROM jobs WHERE disposed = 0")[0];
  return {number(row[0]), number(row[1]), number(row[2])};
}

std::vector<std::string> Store::unattended() {
  std::vector<std::string> found;
  for (const auto& row : database_.query("SELECT id, owner FROM jobs WHERE disposed = 0")) {
    if (number(row[1]) == owner_ || !is_alive(number(row[1]))) found.push_back(row[0]);
  }
  return found;
}

// Files go before their marks, so that a crash between the two leaves nothing behind for good.
void Store::expire() {
  for (const std::string& name : names_in(folder_ + "/incoming")) {
    if (!is_alive(number(name.substr(0, name.find('-'))))) remove_tree(folder_ + "/incoming/" + name);
  }
  const Moment time = now();
  const auto sweep = [&](const std::string& column, const std::string& mark, const auto& remove) {
    const auto due = database_.query("SELECT id FROM jobs WHERE " + column + " <= ? AND +disposed", {time});
    for (const auto& row : due) remove(folder_of(row[0]));
    if (due.empty()) return;
    change([&] {
      for (const auto& row : due) database_.query(mark + " WHERE id = ?", {row[0]});
    });
  };
  sweep("inputs_expire", "UPDATE jobs SET inputs_expire = NULL",
        [](const JobFolder& job) { remove_tree(job.given()); });
  sweep("results_expire", "UPDATE jobs SET results_expire = NULL", [](const JobFolder& job) {
    remove_tree(job.quarantine());
    remove_tree(job.logs());
  });
  sweep("record_expires", "DELETE FROM jobs", [](const JobFolder& job) { remove_tree(job.path); });
}

}  // namespace sallyport::runner
