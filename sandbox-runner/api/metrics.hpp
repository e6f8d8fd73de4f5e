#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sandbox-runner/jobs/lifecycle.hpp"

namespace sallyport::runner {

/// What /metrics shows. No label names a tenant, a principal or a job: anyone who can connect may read it.
class Metrics {
 public:
  Metrics();

  void admitted();
  void refused(std::string_view reason);
  void finished(const Job& job);
  void delivered();

  std::string render(Lifecycle& lifecycle);

 private:
  void add(const std::string& series, double amount = 1);

  std::mutex mutex_;
  std::map<std::string, double> counters_;
};

}  // namespace sallyport::runner
