#include "sandbox-runner/api/serve.hpp"

#include "base/crypto.hpp"
#include "base/notify.hpp"
#include "base/text.hpp"
#include "sandbox-runner/api/workers.hpp"
#include "sandbox-runner/jobs/records.hpp"
#include "sandbox-runner/release/page.hpp"

namespace sallyport::runner {
namespace {

using Clock = std::chrono::steady_clock;

/// A bucket for each principal, which holds one second's requests.
class RateLimit {
 public:
  void take(const std::string& principal, std::uint64_t per_second) {
    const std::scoped_lock lock(mutex_);
    const Clock::time_point time = Clock::now();
    Clock::time_point& paid_until = paid_until_[principal];
    const auto next =
        std::max(paid_until, time) + Clock::duration(std::chrono::seconds(1)) / static_cast<long>(per_second);
    if (next > time + std::chrono::seconds(1)) {
      throw Refused("rate_limited", "the limit is " + std::to_string(per_second) + " requests a second");
    }
    paid_until = next;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Clock::time_point> paid_until_;
};

/// A browser cannot send a bearer token, so for results it may be the password of Basic. Nothing else takes
/// that: a browser would send it along with any other site's form.
std::string token_in(std::string_view authorization, bool allow_basic) {
  const std::string scheme = base::to_lower(base::take_until(authorization, ' '));
  if (scheme == "bearer") return std::string(base::trim(authorization));
  const auto pair =
      allow_basic && scheme == "basic" ? base::from_base64(base::trim(authorization)) : std::nullopt;
  return pair ? pair->substr(pair->find(':') + 1) : "";
}

std::string_view path_of(const HttpRequest& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

bool is_for_result(const HttpRequest& request) {
  return request.target.starts_with("/v1/results/");
}

HttpReply plain(std::string text) {
  return {200, std::move(text), "text/plain; version=0.0.4; charset=utf-8"};
}

class Api {
 public:
  Api(Lifecycle& lifecycle, Workers& workers, Metrics& metrics, const std::atomic<int>& signals,
      const Log& log)
      : lifecycle_(lifecycle),
        store_(lifecycle.store()),
        workers_(workers),
        metrics_(metrics),
        signals_(signals),
        log_(log) {}

  HttpReply handle(const HttpRequest& request) {
    try {
      return route(request);
    } catch (const Refused& refusal) {
      return refuse(request, refusal);
    } catch (const std::exception& error) {
      return refuse(request,
                    {"unavailable", "the service cannot answer now; its log says why", error.what()});
    }
  }

 private:
  HttpReply refuse(const HttpRequest& request, const Refused& refusal) {
    metrics_.refused(refusal.reason);
    if (!refusal.detail.empty()) log_(refusal.reason + ": " + refusal.detail);
    const RefusalKind& kind = *std::ranges::find(refusal_kinds, refusal.reason, &RefusalKind::reason);
    HttpReply reply{kind.http_status, to_json(refusal) + "\n"};
    if (reply.status == 401)
      reply.fields.emplace_back("WWW-Authenticate",
                                is_for_result(request) ? "Basic realm=\"Sallyport\"" : "Bearer");
    if (reply.status == 405) reply.fields.emplace_back("Allow", takes_post(request) ? "POST" : "GET, HEAD");
    if (refusal.reason == "rate_limited" || refusal.reason == "queue_full")
      reply.fields.emplace_back("Retry-After", "1");
    return reply;
  }

  static bool is_reading(const HttpRequest& request) {
    return request.method == "GET" || request.method == "HEAD";
  }

  static bool takes_post(const HttpRequest& request) {
    const std::string_view path = path_of(request);
    return path == "/v1/jobs" || (path.starts_with("/v1/jobs/") && path.ends_with("/cancel"));
  }

  HttpReply route(const HttpRequest& request) {
    const std::string_view path = path_of(request);
    if (takes_post(request) ? request.method != "POST" : !is_reading(request)) {
      throw Refused("method_not_allowed", "this path does not take " + base::quote(request.method));
    }
    if (path == "/healthz") return plain("ok\n");
    if (path == "/metrics") return plain(metrics_.render(lifecycle_));
    const auto service = lifecycle_.service();
    if (signals_ > 0 && (path == "/readyz" || path == "/v1/jobs"))
      throw Refused("unavailable", "the service is stopping");
    if (path == "/readyz") return plain("ok\n");
    if (!path.starts_with("/v1/")) throw Refused("not_found", "there is no such path");

    const Principal& caller = authenticate(*service, request);
    const auto parts = base::split(path.substr(4), '/');
    if (path == "/v1/jobs") return submit(*service, caller, request);
    if (parts[0] == "jobs" && parts.size() == 2) return record(200, own_job(caller, parts[1]));
    if (parts[0] == "jobs" && parts.size() == 3 && parts[2] == "cancel") {
      cancel_job(store_, own_job(caller, parts[1]).id);
      return record(200, own_job(caller, parts[1]));
    }
    if (parts[0] == "results" && parts.size() == 3) return result(*service, caller, parts[1], parts[2]);
    // Mail programs drop a link's last slash, without which the page's own links would miss.
    if (parts[0] == "results" && parts.size() == 2 && is_plain_name(parts[1])) {
      return {308, "", "text/plain", {{"Location", std::string(path) + "/"}}};
    }
    throw Refused("not_found", "there is no such path");
  }

  const Principal& authenticate(const Service& service, const HttpRequest& request) {
    const std::string token = token_in(request.authorization, is_for_result(request));
    const auto owner = token.empty() ? service.tokens.end() : service.tokens.find(base::sha256_hex(token));
    const Principal* caller = owner == service.tokens.end() ? nullptr : service.principal(owner->second);
    rate_.take(caller == nullptr ? "" : caller->name, service.requests_per_second);
    if (caller == nullptr)
      throw Refused("unauthenticated", "send a valid token as `Authorization: Bearer TOKEN`");
    return *caller;
  }

  Job own_job(const Principal& caller, std::string_view id) {
    auto job = store_.find(std::string(id));
    if (!job || job->principal != caller.name || job->tenant != caller.tenant)
      throw Refused("not_found", "there is no such job");
    return *std::move(job);
  }

  HttpReply record(int status, const Job& job) const { return {status, agent_record(store_, job) + "\n"}; }

  HttpReply submit(const Service& service, const Principal& caller, const HttpRequest& request) {
    const auto [id, is_new] =
        lifecycle_.submit(caller.name, request.read_body(service.request_bytes), request.idempotency_key);
    if (is_new) {
      metrics_.admitted();
      workers_.enqueue(id, service.max_running);
    }
    HttpReply reply = record(is_new ? 202 : 200, own_job(caller, id));
    reply.fields.emplace_back("Location", "/v1/jobs/" + id);
    return reply;
  }

  HttpReply result(const Service& service, const Principal& caller, std::string_view link,
                   std::string_view name) {
    const std::string file(name.empty() ? page_name : name);
    const Job job = open_link(store_, service, caller.name, std::string(link));
    auto [bytes, sha256] = deliver(store_, job, file);
    metrics_.delivered();
    log_("job " + job.id + ": " + file + " delivered to " + caller.name);
    HttpReply reply{200, std::move(bytes)};
    reply.fields = {{"Sallyport-SHA256", sha256},
                    {"Content-Security-Policy", page_policy() + "; frame-ancestors 'none'"},
                    {"Referrer-Policy", "no-referrer"}};
    if (file == page_name) reply.content_type = "text/html; charset=utf-8";
    if (file != page_name)
      reply.fields.emplace_back("Content-Disposition", "attachment; filename=\"" + file + "\"");
    if (file.ends_with(".csv")) reply.content_type = "text/csv; charset=utf-8";
    return reply;
  }

  Lifecycle& lifecycle_;
  Store& store_;
  Workers& workers_;
  Metrics& metrics_;
  const std::atomic<int>& signals_;
  const Log& log_;
  RateLimit rate_;
};

/// A fault that lasts is met every second, but is said only once a minute.
Log without_repeats(const Log& log) {
  struct Recent {
    std::mutex mutex;
    Clock::time_point since;
    Names lines;
  };
  return [log, recent = std::make_shared<Recent>()](const std::string& line) {
    const std::scoped_lock lock(recent->mutex);
    if (Clock::now() - recent->since > std::chrono::minutes(1)) {
      recent->lines.clear();
      recent->since = Clock::now();
    }
    if (recent->lines.insert(line).second) log(line);
  };
}

}  // namespace

void serve(const ServeOptions& options, const std::atomic<int>& signals, const Log& log) {
  const Log quiet_log = without_repeats(log);
  HttpServer server(options.http);
  Lifecycle lifecycle(options.service_file, options.state, quiet_log);
  const auto service = lifecycle.service();
  for (const auto& [name, profile] : service->profiles) lifecycle.store().pin_profile(profile);
  Metrics metrics;
  Workers workers(lifecycle, metrics, quiet_log);
  if (workers.qualify_all() == 0) throw Failure("no profile can run on this host");
  Api api(lifecycle, workers, metrics, signals, quiet_log);
  log("ready, listening on " + server.url());
  base::notify_service_manager("READY=1");

  std::optional<Clock::time_point> deadline;
  server.run([&](const HttpRequest& request) { return api.handle(request); },
             [&] {
               if (signals == 0) return false;
               if (!deadline) {
                 deadline = Clock::now() + options.drain_time;
                 base::notify_service_manager("STOPPING=1");
                 log("stopping");
               }
               return signals > 1 || workers.is_idle() || Clock::now() > *deadline;
             });
}

}  // namespace sallyport::runner
