#pragma once

#include <memory>

#include "sandbox-runner/jobs/queue.hpp"

namespace sallyport::runner::jobs {

/// What /metrics shows. No label names a tenant, a principal or a job: anyone who can connect may read it.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void count_admission();
  void count_refusal(RefusalCode code);
  void count_disposal(const Job& job);
  void count_delivery();

  /// What the gauges are made from at each scrape.
  struct Readings {
    std::vector<QueueEntry> unfinished;
    /// Null while the service file is broken.
    std::shared_ptr<const Service> service;
    std::map<std::string, bool> qualified;
    std::optional<std::uint64_t> free_bytes;
  };
  std::string render(const Readings& readings) const;

 private:
  struct Counters;

  std::unique_ptr<Counters> counters_;
};

}  // namespace sallyport::runner::jobs
