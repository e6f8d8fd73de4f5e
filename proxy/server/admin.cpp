#include "proxy/server/admin.hpp"

#include "proxy/http/head.hpp"
#include "proxy/io/peer.hpp"

namespace sallyport::proxy {
namespace {

constexpr std::size_t most_visitors = 32;
constexpr auto time_to_serve = std::chrono::seconds(10);

std::string response(std::string_view status, std::string_view body, bool with_body = true) {
  std::string out = "HTTP/1.1 " + std::string(status) +
                    "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nConnection: close\r\n";
  http::append_field(out, "Content-Length", std::to_string(body.size()));
  return out.append("\r\n").append(with_body ? body : "");
}

}  // namespace

Admin::Admin(Services& services, base::Fd listener)
    : services_(services),
      acceptor_(std::make_unique<Acceptor>(
          loop_, std::move(listener),
          [this](base::Fd socket, const base::Endpoint&, bool) { serve(std::move(socket)); })),
      thread_([this] { loop_.run(); }) {}

Admin::~Admin() {  // NOLINT(bugprone-exception-escape): only running out of memory can throw.
  loop_.post([this] {
    acceptor_.reset();
    for (Waiter& visitor : visitors_) visitor.interrupt(policy::Reason::shutdown);
    stop_when_idle();
  });
  thread_.join();
}

void Admin::stop_when_idle() {
  if (!acceptor_ && visitors_.empty()) loop_.stop();
}

Detached Admin::serve(base::Fd socket) {
  // A probe is quick, so it is the oldest visitor who has to go.
  if (visitors_.size() >= most_visitors) {
    const auto oldest = std::ranges::find(visitors_, false, &Waiter::interrupted);
    if (oldest != visitors_.end()) oldest->interrupt(policy::Reason::overloaded);
  }
  const auto waiter = visitors_.emplace(visitors_.end(), loop_);
  {
    const TimePoint deadline = Clock::now() + time_to_serve;
    Peer peer(std::make_unique<Socket>(loop_, std::move(socket), *waiter));
    http::HeadScanner scanner;
    bool in_time = true;
    while (in_time && !peer.input_over() &&
           scanner.scan(peer.input()) == http::HeadScanner::Status::incomplete) {
      in_time = co_await waiter->next_round(peer.fill(), deadline);
    }
    if (in_time && !peer.input_over()) peer.output() = answer(peer.input().substr(0, scanner.size()));
    co_await peer.flush_all(*waiter, deadline);
  }
  visitors_.erase(waiter);
  stop_when_idle();
}

std::string Admin::answer(std::string_view request) {
  http::RequestHead head;
  if (!head.parse(request)) return response("400 Bad Request", "the request is malformed\n");
  const bool get = head.method() == "GET";
  if (!get && head.method() != "HEAD")
    return response("405 Method Not Allowed\r\nAllow: GET, HEAD", "use GET\n");
  const std::string_view path = head.target().substr(0, head.target().find('?'));
  if (path == "/healthz") return response("200 OK", "ok\n", get);
  if (path == "/readyz") {
    if (draining_) return response("503 Service Unavailable", "draining\n", get);
    if (services_.settings.audit_required && !services_.audit->healthy()) {
      return response("503 Service Unavailable", "the audit log cannot be written\n", get);
    }
    return response("200 OK", "ready\n", get);
  }
  if (path != "/metrics")
    return response("404 Not Found", "this port serves /metrics, /healthz and /readyz\n", get);
  return response(
      "200 OK",
      services_.metrics.render({static_cast<std::size_t>(services_.open_connections),
                                services_.settings.max_connections, services_.resolver->cache_entries(),
                                services_.audit ? services_.audit->lost_lines() : 0}),
      get);
}

}  // namespace sallyport::proxy
