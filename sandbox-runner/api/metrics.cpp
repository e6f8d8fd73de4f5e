#include "sandbox-runner/api/metrics.hpp"

#include <sys/statvfs.h>

#include <charconv>

namespace sallyport::runner {
namespace {

constexpr std::array duration_bounds{1, 5, 15, 60, 300, 900, 3600};

struct Family {
  const char* name;
  const char* type;
  const char* help;
};

constexpr auto families = std::to_array<Family>({
    {"sallyport_jobs_admitted_total", "counter", "Jobs admitted."},
    {"sallyport_jobs_refused_total", "counter", "API requests refused."},
    {"sallyport_jobs_finished_total", "counter", "Jobs that reached an end state."},
    {"sallyport_jobs_cpu_seconds_total", "counter", "CPU time charged to finished jobs."},
    {"sallyport_jobs_deliveries_total", "counter", "Pages and files delivered to recipients."},
    {"sallyport_jobs_duration_seconds", "histogram", "Time from admission to the last event."},
    {"sallyport_jobs_queued", "gauge", "Jobs waiting for their turn."},
    {"sallyport_jobs_running", "gauge", "Jobs executing or under inspection."},
    {"sallyport_jobs_undisposed", "gauge", "Ended jobs whose disposal is not verified yet."},
    {"sallyport_runner_capacity", "gauge", "How many jobs may be running and waiting."},
    {"sallyport_runner_qualified", "gauge", "Whether the profile can be admitted on this host."},
    {"sallyport_runner_service_file_valid", "gauge", "Whether the service file can be read."},
    {"sallyport_runner_state_free_bytes", "gauge", "Free space under the state folder."},
    {"sallyport_runner_build_info", "gauge", "The version, as a label."},
});

std::string label(const char* name, std::string_view value) {
  return name + ("=\"" + std::string(value) + "\"");
}

std::string refused_series(std::string_view reason) {
  return "sallyport_jobs_refused_total{" + label("reason", reason) + "}";
}

std::string finished_series(std::string_view state, std::string_view reason) {
  return "sallyport_jobs_finished_total{" + label("state", state) + "," +
         label("reason", reason.empty() ? "none" : reason) + "}";
}

std::string bucket_series(const std::string& bound) {
  return "sallyport_jobs_duration_seconds_bucket{" + label("le", bound) + "}";
}

std::string line(const std::string& series, double value) {
  std::array<char, 400> digits{};
  std::to_chars(digits.begin(), digits.end() - 1, value, std::chars_format::fixed);
  return series + " " + digits.data() + "\n";
}

}  // namespace

Metrics::Metrics() {
  for (const char* name : {"admitted_total", "cpu_seconds_total", "deliveries_total",
                           "duration_seconds_count", "duration_seconds_sum"}) {
    add(std::string("sallyport_jobs_") + name, 0);
  }
  for (const RefusalKind& kind : refusal_kinds) add(refused_series(kind.reason), 0);
  for (const Ending& ending : endings) add(finished_series(ending.state, ending.reason), 0);
}

void Metrics::add(const std::string& series, double amount) {
  const std::scoped_lock lock(mutex_);
  counters_[series] += amount;
}

void Metrics::admitted() {
  add("sallyport_jobs_admitted_total");
}

void Metrics::refused(std::string_view reason) {
  add(refused_series(reason));
}

void Metrics::delivered() {
  add("sallyport_jobs_deliveries_total");
}

void Metrics::finished(const Job& job) {
  const double seconds = static_cast<double>(job.events.back().time - job.events.front().time) / 1000;
  const std::scoped_lock lock(mutex_);
  ++counters_[finished_series(job.state, job.reason)];
  counters_["sallyport_jobs_cpu_seconds_total"] += static_cast<double>(job.cpu_ms) / 1000;
  counters_["sallyport_jobs_duration_seconds_sum"] += seconds;
  ++counters_["sallyport_jobs_duration_seconds_count"];
  for (const int bound : duration_bounds)
    counters_[bucket_series(std::to_string(bound))] += seconds <= bound ? 1 : 0;
}

std::string Metrics::render(Lifecycle& lifecycle) {
  std::unique_lock lock(mutex_);
  std::map<std::string, double> values = counters_;
  lock.unlock();
  const auto set = [&](const std::string& series, auto value) {
    values[series] = static_cast<double>(value);
  };
  const Store::Counts counts = lifecycle.store().counts();
  set("sallyport_jobs_queued", counts.queued);
  set("sallyport_jobs_running", counts.running);
  set("sallyport_jobs_undisposed", counts.undisposed);
  set("sallyport_runner_build_info{" + label("version", SALLYPORT_VERSION) + "}", 1);
  const auto service = catch_failure([&] { return lifecycle.service(); });
  set("sallyport_runner_service_file_valid", service ? 1 : 0);
  if (service) {
    set("sallyport_runner_capacity{" + label("kind", "running") + "}", (*service)->max_running);
    set("sallyport_runner_capacity{" + label("kind", "waiting") + "}", (*service)->max_waiting);
  }
  for (const auto& [profile, passed] : lifecycle.standing()) {
    if (!service || (*service)->profiles.contains(profile))
      set("sallyport_runner_qualified{" + label("profile", profile) + "}", passed);
  }
  if (struct statvfs disk{}; ::statvfs(lifecycle.store().folder().c_str(), &disk) == 0) {
    set("sallyport_runner_state_free_bytes", disk.f_bavail * disk.f_frsize);
  }

  std::string text;
  for (const Family& family : families) {
    text += std::string("# HELP ") + family.name + " " + family.help + "\n# TYPE " + family.name + " " +
            family.type + "\n";
    if (family.type == std::string_view("histogram")) {  // Buckets go in the order of their bounds.
      for (const int bound : duration_bounds) {
        const std::string series = bucket_series(std::to_string(bound));
        text += line(series, values[series]);
        values.erase(series);
      }
      text += line(bucket_series("+Inf"), values["sallyport_jobs_duration_seconds_count"]);
    }
    for (const auto& [series, value] : values) {
      if (series.starts_with(family.name)) text += line(series, value);
    }
  }
  return text;
}

}  // namespace sallyport::runner
