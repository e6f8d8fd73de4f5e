#include "proxy/forward/replies.hpp"

namespace sallyport::proxy {

using http::append_field;
using policy::Reason;

void append_connection_field(std::string& out, Next next, bool http_1_1) {
  if (next != Next::keep) {
    out += "Connection: close\r\n";
  } else if (!http_1_1) {
    out += "Connection: keep-alive\r\n";
  }
}

Next refuse(Client& client, Passage& passage, const http::RequestHead* request, Next next,
            std::string_view explanation) {
  const policy::ReasonInfo& reason = info(passage.reason());
  if (reason.reason == Reason::client_closed) return Next::close;
  if (next == Next::keep && (reason.reason == Reason::overloaded || client.over_share() ||
                             client.waiter.interrupted() || client.worker.draining())) {
    next = Next::close;
  }
  passage.set_status(reason.status);

  const std::string title = "Blocked by Sallyport: " + std::string(reason.name);
  const std::string body = title + ": " + std::string(explanation.empty() ? reason.summary : explanation) +
                           " (request " + format_id(passage.id()) + ")\n";
  std::string& out = client.peer.output();
  out += "HTTP/1.1 " + std::to_string(reason.status) + " " + title + "\r\n";
  append_field(out, "Proxy-Status",
               "sallyport; error=" + std::string(reason.proxy_error) + "; details=\"" +
                   std::string(reason.name) + "\"");
  if (reason.reason == Reason::auth_required)
    append_field(out, "Proxy-Authenticate", "Basic realm=\"Sallyport\"");
  if (reason.reason == Reason::rate_limited || reason.reason == Reason::overloaded)
    append_field(out, "Retry-After", "1");
  out +=
      "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\nCache-Control: "
      "no-store\r\n";
  append_field(out, "Content-Length", std::to_string(body.size()));
  append_connection_field(out, next, request == nullptr || request->is_http_1_1());
  out += "\r\n";
  if (request == nullptr || request->method() != "HEAD") out += body;
  return next;
}

}  // namespace sallyport::proxy
