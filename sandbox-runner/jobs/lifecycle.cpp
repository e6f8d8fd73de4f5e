#include "sandbox-runner/jobs/lifecycle.hpp"

#include <sys/stat.h>

#include <thread>

#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "sandbox-runner/files/durable.hpp"
#include "sandbox-runner/jobs/admission.hpp"
#include "sandbox-runner/jobs/records.hpp"
#include "sandbox-runner/release/inspection.hpp"

namespace sallyport::runner {
namespace {

using namespace std::chrono_literals;

/// How long a failed qualification is believed, so that refused requests cannot keep the host busy.
constexpr Moment failure_memory = 30'000;

std::string read_input(const std::string& id, const Input& input, std::uint64_t max_bytes) {
  const auto refuse = [&](const std::string& cause, const std::string& detail) {
    return Refused("input_unreadable", "the input " + base::quote(id) + " " + cause, detail);
  };
  struct stat before{};
  struct stat after{};
  if (::stat(input.path.c_str(), &before) < 0 || !S_ISREG(before.st_mode)) {
    throw refuse("has no file", base::printable(input.path) + " is missing, or is not a regular file");
  }
  if (static_cast<std::uint64_t>(before.st_size) > max_bytes)
    throw refuse("is larger than " + base::format_size(max_bytes), "");
  auto bytes = base::read_file(input.path, max_bytes);
  if (!bytes) throw refuse("cannot be read", bytes.error().message);
  if (::stat(input.path.c_str(), &after) < 0 || after.st_ctim.tv_sec != before.st_ctim.tv_sec ||
      after.st_ctim.tv_nsec != before.st_ctim.tv_nsec) {
    throw refuse("changed while it was being read; try again", "");
  }
  return *std::move(bytes);
}

void gather(const Service& service, Job& job, const JobFolder& folder) {
  for (const std::string& path : {folder.path, folder.logs(), folder.given(), folder.snapshots()})
    make_folders(path, 0700);
  for (const auto& [name, id] : job.request.inputs) {
    const std::string bytes = read_input(id, service.inputs.at(id), service.input_bytes);
    job.input_digests[name] = base::sha256_hex(bytes);
    write_durably(folder.snapshots() + "/" + name, bytes);
  }
  write_durably(folder.code(), job.request.code);
}

}  // namespace

void wind_up(Store& store, const std::string& id, std::string_view reason, const std::string& message) {
  // The record is ended even if a process will not die, but the job is then not called disposed.
  const auto stopped = attempt([&] { verify_disposal(id, store.cgroups_of(id)); });
  const auto is_unjudged = [&] {
    const auto job = store.find(id);
    return job && (job->state == "rejected" || job->state == "cancelled");
  };
  if (const auto job = store.find(id); job && job->is_active()) {
    if (stopped) store.stop_execution(id, std::nullopt);
    store.reject(id, reason, message);
  }
  if (is_unjudged()) remove_tree(store.folder_of(id).quarantine());
  or_fail(stopped);
  store.mark_disposed(id);
}

void cancel_job(Store& store, const std::string& id) {
  if (store.request_cancel(id)) wind_up(store, id, "cancelled");
}

Recovery recover_jobs(Store& store, const std::function<bool(const std::string&)>& is_attended) {
  Recovery recovery;
  const auto try_to = [&](const std::function<void()>& work) {
    if (const auto done = attempt(work); !done) recovery.errors.push_back(done.error().message);
  };
  try_to([&] {
    for (const std::string& id : store.unattended()) {
      if (is_attended(id)) continue;
      try_to([&] {
        // Its thread may have finished with it since the list was made.
        if (const auto job = store.find(id); !job || job->is_disposed()) return;
        wind_up(store, id, "abandoned");
        recovery.jobs.push_back(id);
      });
    }
  });
  try_to([&] { store.expire(); });
  return recovery;
}

/// One job's way from the queue to its release. Whatever ends it earlier throws.
class Lifecycle::Attempt {
 public:
  Attempt(Lifecycle& owner, Job job, const Cancellation& interrupt)
      : owner_(owner),
        store_(owner.store_),
        job_(std::move(job)),
        folder_(store_.folder_of(job_.id)),
        interrupt_(interrupt) {}

  void run() {
    try {
      if (wait_for_turn()) produce_and_release();
      wind_up(store_, job_.id, "abandoned");
    } catch (const Stop& stop) {
      end(stop.reason, stop.what());
    } catch (const Failure& failure) {
      owner_.log_("job " + job_.id + ": " + (has_run_ ? "its files could not be stored" : failure.what()));
      remove_tree(folder_.quarantine());
      end("storage_failed", failure.what());
    }
  }

 private:
  void end(std::string reason, const std::string& detail) {
    if (stop_.requested() || interrupt_.requested())
      reason = store_.is_cancel_requested(job_.id) ? "cancelled" : "interrupted";
    if (reason == "bad_input") message_ = detail;  // From before any of the job's code ran.
    const auto kept = attempt([&] { keep_log("detail", detail); });
    if (!kept) owner_.log_("job " + job_.id + ": " + kept.error().message);
    if (!has_run_) store_.stop_execution(job_.id, 0ms);
    wind_up(store_, job_.id, reason, message_);
  }

  void keep_log(const std::string& name, std::string_view text) const {
    if (!text.empty()) write_durably(folder_.logs() + "/" + name, text);
  }

  /// A queued job waits out a broken service file, and runs under the authorisation of the moment it starts.
  bool wait_for_turn() {
    for (int round = 1; !interrupt_.requested(); ++round) {
      if (auto service = catch_failure([&] { return owner_.service(); })) {
        service_ = *service;
        while_allowed([&] { profile_ = &authorise(*service_, job_.principal, job_.request); });
        if (profile_->digest != job_.profile_digest)
          throw Stop("no_longer_allowed", "the profile was edited");
        const Store::Turn turn = store_.start(job_, *service_, owner_.jailer_.cgroup_folders(), cpu_time_);
        if (turn == Store::Turn::no_budget) throw Stop("cpu_budget_exhausted");
        if (turn != Store::Turn::wait) return turn == Store::Turn::go;
      }
      if (round % 20 == 0) owner_.recover();  // A dead process may be holding our place.
      std::this_thread::sleep_for(50ms);
    }
    throw Stop("interrupted");
  }

  void while_allowed(const std::function<void()>& check) {
    try {
      check();
    } catch (const Refused& refusal) {
      message_ = refusal.what();
      throw Stop(refusal.reason == "environment_mismatch" ? refusal.reason : "no_longer_allowed",
                 refusal.detail);
    }
  }

  void produce_and_release() {
    const std::jthread watcher([this](const std::stop_token& done) { watch(done); });
    Inspection inspection(owner_.jailer_, *profile_, job_, folder_, stop_);
    inspection.collect(execute(inspection.prepare_inputs()));
    try {
      inspection.judge();
    } catch (const Stop&) {
      if (!stop_.requested()) store_.complete_inspection(job_.id, inspection.digests());
      throw;
    }
    store_.complete_inspection(job_.id, inspection.digests());
    // With a broken service file this is left to delivery, which checks again and gives nothing meanwhile.
    const auto service = catch_failure([&] { return owner_.service(); });
    if (service && !may_receive(**service, job_)) throw Stop("recipient_revoked");
    if (!store_.release(job_.id, profile_->link_time)) throw Stop("cancelled");
  }

  /// A cancellation may come from another process, so it comes through the store.
  void watch(const std::stop_token& done) {
    for (int round = 1; !done.stop_requested() && !stop_.requested(); ++round) {
      const auto asked =
          catch_failure([&] { return round % 10 == 0 && store_.is_cancel_requested(job_.id); });
      if (interrupt_.requested() || (asked && *asked)) stop_.request();
      std::this_thread::sleep_for(10ms);
    }
  }

  JailSpec guest() const {
    auto spec = catch_failure([&] { return guest_for(*service_, *profile_); });
    if (!spec) throw Stop("environment_mismatch", spec.error().message);
    spec->id = job_.id;
    spec->shares.push_back({folder_.code(), "/job/main.py"});
    return *std::move(spec);
  }

  /// Returns /outputs, once the job has succeeded and is seen to be dead.
  base::Fd execute(std::map<std::string, std::string> inputs) {
    Fingerprint fingerprint;
    while_allowed([&] { fingerprint = owner_.require_qualified(*service_, *profile_); });
    JailSpec spec = guest();
    spec.inputs = std::move(inputs);
    spec.network = network_for(*profile_, job_);
    spec.limits.cpu_time = cpu_time_;
    const Plan plan = or_fail(Plan::make(std::move(spec)));
    store_.configure(job_.id, fingerprint.key(), describe_configuration(plan, *profile_, fingerprint));

    std::string output;
    std::string errors;
    has_run_ = true;
    auto [report, outputs] =
        owner_.jailer_.run(plan, {.output = capture_into(output), .errors = capture_into(errors)}, stop_);
    const auto dead = attempt([&] { verify_disposal(job_.id, owner_.jailer_.cgroup_folders()); });
    if (!dead) throw Stop("setup_failed", dead.error().message);
    store_.stop_execution(job_.id, report.usage.cpu_time);
    keep_log("report.json", to_json(report));
    keep_log("stdout", output);
    keep_log("stderr", errors);

    if (report.exit_code == exit_missing_package) explain_missing_package();
    if (!report.ended_by_itself()) throw Stop(name_of(report.outcome), report.error);
    if (report.signal) throw Stop("job_failed", "signal " + std::to_string(*report.signal));
    if (report.exit_code != 0) throw Stop("job_failed", "exit code " + std::to_string(*report.exit_code));
    guest();  // The environment must not have changed under it.
    return std::move(outputs);
  }

  /// The name in the job's own error could spell a secret. This one comes from its source, in a jail with no
  /// input.
  [[noreturn]] void explain_missing_package() {
    JailSpec spec = guest();
    spec.command.emplace_back("imports");
    spec.limits = {.memory = spec.limits.memory, .cpu_time = 20s, .wall_time = 20s, .log_bytes = 4096};
    std::string names;
    owner_.jailer_.run(or_fail(Plan::make(std::move(spec))), {.output = capture_into(names)}, stop_);
    if (!names.empty())
      message_ = "the environment has no " + base::printable(names) + ", and a job cannot install packages";
    throw Stop("missing_package");
  }

  Lifecycle& owner_;
  Store& store_;
  const Job job_;
  const JobFolder folder_;
  const Cancellation& interrupt_;
  Cancellation stop_;
  std::shared_ptr<const Service> service_;
  const Profile* profile_ = nullptr;
  base::Duration cpu_time_{};
  bool has_run_ = false;
  std::string message_;
};

Lifecycle::Lifecycle(const std::string& service_file, const std::string& state, Log log)
    : source_(service_file), store_((source_.current(), state)), log_(std::move(log)) {}

Fingerprint Lifecycle::require_qualified(const Service& service, const Profile& profile) {
  const auto note = [&](bool passed) {
    const std::scoped_lock lock(mutex_);
    standing_[profile.name] = passed;
  };
  try {
    store_.pin_profile(profile);
    if (const auto guest = catch_failure([&] { return guest_for(service, profile); }); !guest) {
      throw Refused("environment_mismatch",
                    "the environment of " + profile.name + " is missing or was changed",
                    guest.error().message);
    }
    const auto fingerprint = catch_failure([&] { return Fingerprint::take(profile); });
    if (!fingerprint) {
      throw Refused("host_not_qualified", "this host cannot be qualified for " + profile.name,
                    fingerprint.error().message);
    }
    if (!store_.evidence(fingerprint->key(), profile.name)) qualify_if_needed(service, profile, *fingerprint);
    note(true);
    return *fingerprint;
  } catch (const Refused&) {
    note(false);
    throw;
  }
}

void Lifecycle::qualify_if_needed(const Service& service, const Profile& profile,
                                  const Fingerprint& fingerprint) {
  const std::scoped_lock lock(qualifying_);
  const std::string key = fingerprint.key();
  if (store_.evidence(key, profile.name)) return;
  auto& [failed_at, how] = failures_[profile.name + key];
  if (now() - failed_at > failure_memory) {
    const auto earlier = store_.evidence(key, "");
    if (!earlier) log_("qualifying this host for " + profile.name);
    const Qualification result = qualify_profile(jailer_, service, profile, earlier);
    store_.keep_evidence(key, profile.name, result.passed(), to_evidence(result, profile, fingerprint));
    if (result.passed()) return;
    const Check& first = *std::ranges::find(result.checks, false, &Check::passed);
    failed_at = now();
    how = "the check " + base::quote(first.name) + " failed: " + first.evidence;
  }
  throw Refused("host_not_qualified", "this host has not passed qualification for " + profile.name, how);
}

std::map<std::string, bool> Lifecycle::standing() {
  const std::scoped_lock lock(mutex_);
  return standing_;
}

Lifecycle::Admitted Lifecycle::submit(const std::string& principal, std::string_view text,
                                      const std::string& idempotency_key) {
  const auto service = source_.current();
  if (text.size() > service->request_bytes) {
    throw Refused("request_too_large", "a request may have " + base::format_size(service->request_bytes));
  }
  if (idempotency_key.size() > 200 || std::ranges::any_of(idempotency_key, base::is_control)) {
    throw Refused("bad_request", "an idempotency key is at most 200 bytes, with no control character");
  }
  Job job{.id = base::random_hex(16), .principal = principal, .request = parse_request(text)};
  const Store::Ticket ticket{idempotency_key, digest_of(job.request)};
  const Profile& profile = authorise(*service, principal, job.request);
  job.tenant = service->principal(principal)->tenant;
  job.profile_digest = profile.digest;
  job.classification = name_of(profile.classification);
  job.code_digest = base::sha256_hex(job.request.code);
  try {
    if (const auto earlier = store_.repeat_of(principal, ticket)) return {*earlier};
    store_.check_room(job, *service);
    require_qualified(*service, profile);
    return admit(*service, std::move(job), ticket);
  } catch (const Failure& failure) {
    throw Refused("storage_failed", "the job cannot be stored, and was not admitted", failure.what());
  }
}

Lifecycle::Admitted Lifecycle::admit(const Service& service, Job job, const Store::Ticket& ticket) {
  const JobFolder incoming = store_.incoming(job.id);
  const auto discard = [&] {
    attend(job.id, false);
    remove_tree(incoming.path);
  };
  std::string id;
  attend(job.id, true);
  try {
    const std::scoped_lock one_at_a_time(admitting_);
    gather(service, job, incoming);
    id = store_.admit(job, ticket, service);
  } catch (...) {
    discard();
    throw;
  }
  if (id != job.id) {
    discard();
    return {id};
  }
  // After the record, so that no folder in jobs/ is without one. The job is admitted by now: if this fails,
  // it finds no inputs and ends as `storage_failed`.
  const auto moved = attempt([&] {
    must(::rename(incoming.path.c_str(), store_.folder_of(id).path.c_str()), "move the job's files");
    settle(store_.folder() + "/jobs", 0700);
  });
  if (!moved) {
    log_("job " + id + ": " + moved.error().message);
    remove_tree(incoming.path);
  }
  return {id, true};
}

void Lifecycle::execute(const std::string& id, const Cancellation& interrupt) {
  try {
    if (auto job = store_.find(id)) Attempt(*this, *std::move(job), interrupt).run();
  } catch (const Failure& failure) {
    log_("job " + id + " is left to recovery: " + failure.what());
  } catch (const std::exception&) {
    log_("job " + id + " is left to recovery after an internal error");  // Whose text could quote the job.
  }
  attend(id, false);
}

void Lifecycle::attend(const std::string& id, bool attended) {
  const std::scoped_lock lock(mutex_);
  if (attended) attended_.insert(id);
  if (!attended) attended_.erase(id);
}

std::vector<std::string> Lifecycle::recover() {
  const Recovery recovery = recover_jobs(store_, [&](const std::string& id) {
    const std::scoped_lock lock(mutex_);
    return attended_.contains(id);
  });
  for (const std::string& id : recovery.jobs) log_("job " + id + " was abandoned, and is now disposed of");
  for (const std::string& error : recovery.errors) log_("recovery: " + error);
  return recovery.jobs;
}

}  // namespace sallyport::runner
