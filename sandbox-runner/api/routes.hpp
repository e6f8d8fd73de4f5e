#pragma once

#include <atomic>
#include <mutex>

#include "sandbox-runner/api/metrics.hpp"
#include "sandbox-runner/api/rate_limit.hpp"
#include "sandbox-runner/executor/jail_executor.hpp"
#include "sandbox-runner/scheduler/admission.hpp"
#include "sandbox-runner/scheduler/scheduler.hpp"
#include "web/message.hpp"

namespace sallyport::runner::jobs {

/// The routes of docs/openapi.yaml. Any number of threads may use them at once.
class Routes {
 public:
  Routes(const Context& context, ServiceSource& source, JailExecutor& executor, Scheduler& scheduler,
         Metrics& metrics)
      : context_(context),
        source_(source),
        executor_(executor),
        scheduler_(scheduler),
        metrics_(metrics),
        admission_(context, executor) {}

  web::Response handle(web::Request& request);

  /// From now on no job is admitted, and the service is not ready.
  void stop_admitting() { stopping_ = true; }

 private:
  using Reply = OrRefusal<web::Response>;
  using Segments = std::vector<std::string_view>;

  Reply route(web::Request& request);
  web::Response refuse(const web::RequestHead& head, const Refusal& refusal);
  OrRefusal<ServiceSource::Version> service_for_admission();
  OrRefusal<const Principal*> authenticate(const Service& service, web::Request& request);

  Reply scrape(web::Request& request);
  Reply readiness();
  Reply submit(web::Request& request);
  Reply job(web::Request& request, const Segments& segments);
  Reply result(web::Request& request, const Segments& segments);
  web::Response record(int status, const Job& job) const;

  const Context& context_;
  ServiceSource& source_;
  JailExecutor& executor_;
  Scheduler& scheduler_;
  Metrics& metrics_;
  Admission admission_;
  RateLimit rate_;
  std::mutex scraping_;
  std::atomic<bool> stopping_ = false;
};

/// A refusal's status and JSON.
web::Response to_response(const Refusal& refusal);

}  // namespace sallyport::runner::jobs
