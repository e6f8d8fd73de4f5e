#include "sandbox-runner/egress/control.hpp"

#include <fcntl.h>
#include <sys/un.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.hpp"
#include "sandbox-runner/system/packet.hpp"

namespace sallyport::runner {
namespace {

namespace json = boost::json;

constexpr int reply_seconds = 30;

std::string request(std::string_view type, json::object fields = {}) {
  fields["version"] = 1;
  fields["type"] = type;
  return json::serialize(fields);
}

std::string text(const json::value& value) {
  return std::string(value.as_string());
}

/// Gives `read` the reply, if it is of this type and has the fields that `read` asks for.
void read_reply(const std::string& bytes, std::string_view type, const auto& read) {
  std::string refusal;
  try {
    const json::value reply = json::parse(bytes);
    if (text(reply.at("type")) == type) return read(reply);
    refusal = text(reply.at("message"));
  } catch (const std::exception&) {
    throw Failure("the proxy's reply is not understood; use a sallyport of the runner's version");
  }
  throw Failure("the proxy refused the job: " + base::printable(refusal));
}

std::vector<std::string> private_command(const PrivateProxy& proxy) {
  std::vector<std::string> command{
      or_fail(find_proxy_program()), "serve", "--private-fd", "3", "--workers", "1"};
  // Joined with "=", so that no value can pass for a flag.
  const auto add = [&](const std::string& flag, const std::string& value) {
    if (!value.empty()) command.push_back(flag + "=" + value);
  };
  for (const std::string& host : proxy.allow) add("--allow", host);
  for (const std::string& server : proxy.dns) add("--dns", server);
  add("--policy", proxy.policy);
  add("--audit-log", proxy.audit_log);
  add("--upstream-ca", proxy.upstream_ca);
  return command;
}

}  // namespace

base::Result<std::string> find_proxy_program() {
  std::string beside = beside_this_program("sallyport");
  if (::access(beside.c_str(), X_OK) == 0) return beside;
  if (auto found = find_on_path("sallyport")) return std::move(*found);
  return base::Error{"cannot find the proxy; install `sallyport` beside this program or on PATH"};
}

base::Result<std::string> policy_digest(const Network& network) {
  const auto ask = [](const auto& proxy) { return ProxyLink(proxy).status().policy; };
  return catch_failure([&] { return std::visit(ask, network.proxy); });
}

ProxyLink::ProxyLink(const PrivateProxy& proxy) {
  auto [ours, theirs] = make_packet_sockets();
  // Standard input and output are the job's.
  const base::Fd null(must(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
  process_ = Process::spawn(private_command(proxy), {{null.get(), 0}, {STDERR_FILENO, 1}, {theirs.get(), 3}});
  socket_ = std::move(ours);
  set_timeouts(socket_.get(), reply_seconds);
}

ProxyLink::ProxyLink(const SharedProxy& proxy)
    : socket_(must(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "open a socket")) {
  const std::string step = "reach the proxy at " + base::quote(proxy.control_socket) +
                           " (it needs `sallyport serve --control-socket`, run by the same user)";
  sockaddr_un address{AF_UNIX, {}};
  if (proxy.control_socket.size() >= sizeof address.sun_path) fail(step, ENAMETOOLONG);
  proxy.control_socket.copy(address.sun_path, sizeof address.sun_path);
  set_timeouts(socket_.get(), reply_seconds);
  must(::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), step);
}

ProxyLink::~ProxyLink() {
  socket_.reset();
  // A private proxy now writes out its audit log and exits.
  if (process_.fd() >= 0) process_.ends_within(5000);
}

std::string ProxyLink::exchange(const std::string& request, int fd) {
  const bool sent = send_packet(socket_.get(), request, std::span(&fd, fd < 0 ? 0 : 1));
  if (auto reply = sent ? receive_packet(socket_.get()) : std::nullopt) return std::move(reply->bytes);
  if (errno == EAGAIN)
    throw Failure("the proxy did not answer within " + std::to_string(reply_seconds) + " s");
  if (errno != EPIPE && errno != ECONNRESET) fail("talk to the proxy");
  throw Failure(process_.fd() >= 0
                    ? "the private proxy stopped; its own message, if any, is on standard error"
                    : "the proxy closed its control socket; it serves only its own user and root");
}

ProxyLink::Ports ProxyLink::status() {
  Ports ports;
  read_reply(exchange(request("status"), -1), "status", [&](const json::value& reply) {
    for (const json::value& each : reply.at("listen").as_array()) ports.listen.push_back(text(each));
    for (const json::value& each : reply.at("admin").as_array()) ports.admin.push_back(text(each));
    ports.policy = text(reply.at("policy"));
  });
  return ports;
}

std::string ProxyLink::attach(const std::string& job, const Network& network, const Limits& limits,
                              int listener) {
  json::object fields{{"job", job}, {"role", network.role}};
  if (limits.egress_bytes) fields["egress_bytes"] = *limits.egress_bytes;
  if (limits.egress_requests) fields["egress_requests"] = *limits.egress_requests;
  if (!network.paths.empty()) fields["paths"] = json::array(network.paths.begin(), network.paths.end());

  std::string certificate;
  egress_.role = network.role;
  read_reply(exchange(request("attach", std::move(fields)), listener), "attached",
             [&](const json::value& reply) {
               egress_.policy = text(reply.at("policy"));
               if (!reply.at("ca_certificate").is_null()) certificate = text(reply.at("ca_certificate"));
             });
  return certificate;
}

Egress ProxyLink::finish() {
  const auto count = [](const json::value& in, const char* key) {
    return in.at(key).to_number<std::uint64_t>();
  };
  try {
    read_reply(exchange(request("finish"), -1), "summary", [&](const json::value& reply) {
      egress_.requests = count(reply, "requests");
      egress_.bytes_up = count(reply, "bytes_up");
      egress_.bytes_down = count(reply, "bytes_down");
      egress_.budget_exhausted = reply.at("budget_exhausted").as_bool();
      egress_.refused_omitted = count(reply, "refused_omitted");
      for (const json::value& each : reply.at("refused").as_array()) {
        egress_.refused.push_back(
            {text(each.at("host")), count(each, "port"), text(each.at("reason")), count(each, "count")});
      }
    });
  } catch (const Failure& failure) {
    egress_.error = failure.what();
  }
  return egress_;
}

}  // namespace sallyport::runner
