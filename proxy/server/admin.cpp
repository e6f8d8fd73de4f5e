#include "proxy/server/admin.hpp"

#include "base/log.hpp"

namespace sallyport::proxy {

base::Status Admin::start(base::Fd listener) {
  auto server = web::Server::start(std::move(listener), {.max_connections = 32, .principal_share = 16},
                                   [this](web::Request& request) { return answer(request); });
  if (!server) return server.error();
  server_ = *std::move(server);
  return {};
}

void Admin::stop_accepting() {
  server_->stop_accepting();
}

web::Response Admin::answer(web::Request& request) {
  const web::RequestHead& head = request.head();
  if (head.method != "GET" && head.method != "HEAD")
    return {.status = 405, .body = "use GET\n", .fields = {{"Allow", "GET, HEAD"}}};
  if (head.path() == "/healthz") return {200, "ok\n"};
  if (head.path() == "/readyz") return readiness();
  if (head.path() == "/metrics") return metrics(request);
  return {404, "this port serves /metrics, /healthz and /readyz\n"};
}

web::Response Admin::readiness() const {
  if (draining_) return {503, "draining\n"};
  if (services_.settings.audit_required && !services_.audit->healthy())
    return {503, "the audit log cannot be written\n"};
  return {200, "ready\n"};
}

web::Response Admin::metrics(web::Request& request) {
  // Scrapers that wait or do not read must leave connections for the probes.
  if (!request.claim_share("scrapers")) return {503, "too many scrapes are under way\n"};
  const std::lock_guard lock(scrape_);
  const Metrics::Readings readings{.open_connections = static_cast<std::size_t>(*services_.open_connections),
                                   .max_connections = services_.settings.max_connections,
                                   .dns_cache_entries = services_.network.resolver->cache_entries(),
                                   .lost_audit_lines = services_.audit ? services_.audit->lost_lines() : 0,
                                   .lost_log_lines = base::log::dropped_lines()};
  return {200, services_.metrics.render(readings), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace sallyport::proxy
