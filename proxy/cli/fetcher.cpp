#include "proxy/cli/fetcher.hpp"

#include <fcntl.h>

#include "base/file.hpp"
#include "proxy/forward/session.hpp"
#include "proxy/http/body.hpp"
#include "proxy/http/inflater.hpp"
#include "proxy/server/crew.hpp"
#include "proxy/server/local_host.hpp"

namespace sallyport::proxy::cli {
namespace {

policy::Limits ceiling_of(const FetchOptions& options) {
  policy::Limits ceiling;
  for (const policy::LimitKey& key : policy::limit_keys()) ceiling.*key.member = policy::unlimited;
  ceiling.redirects = options.max_redirects;
  ceiling.decoded_bytes = options.max_bytes;
  // Compression can make a body slightly longer, but endless empty blocks must not pass.
  ceiling.response_bytes = std::max(options.max_bytes, options.max_bytes + options.max_bytes / 8 + 1024);
  ceiling.total_time = options.max_time.count();
  return ceiling;
}

std::string converse(const base::Fd& socket, const policy::Url& url) {
  const std::string request =
      "GET " + url.to_string() +
      " HTTP/1.1\r\nUser-Agent: sallyport/" SALLYPORT_VERSION
      "\r\nAccept: */*\r\nAccept-Encoding: gzip, deflate\r\nConnection: close\r\n\r\n";
  std::string answer;
  if (!base::write_all(socket.get(), request)) return answer;
  std::array<char, 65536> buffer{};
  for (ssize_t count = 0; (count = ::read(socket.get(), buffer.data(), buffer.size())) > 0;)
    answer.append(buffer.data(), count);
  return answer;
}

/// The worker has checked the framing and the decoded size.
bool read_answer(std::string_view answer, Fetched& fetched) {
  http::ResponseHead head;
  while (head.status() < 200) {
    http::HeadScanner scanner;
    if (scanner.scan(answer) != http::HeadScanner::Status::complete ||
        !head.parse(answer.substr(0, scanner.size()), "GET"))
      return false;
    answer.remove_prefix(scanner.size());
  }
  fetched.status = head.status();
  fetched.content_type = head.find("content-type").value_or("");
  std::string content;
  http::BodyDecoder decoder(head.framing());
  while (!answer.empty() && !decoder.done() && !decoder.failed()) content += decoder.take(answer);
  const http::Coding coding = http::coding_of(head);
  if (coding == http::Coding::identity || content.empty()) {
    fetched.body = std::move(content);
    return decoder.done();
  }
  http::Inflater inflater(coding);
  inflater.feed(content, [&](std::string_view piece) {
    fetched.body += piece;
    return true;
  });
  return decoder.done() && inflater.complete();
}

}  // namespace

base::Result<Fetched> run_fetch(const FetchOptions& options,
                                const std::shared_ptr<const policy::Policy>& policy, const policy::Url& url) {
  Fetched fetched;
  Services services;
  services.settings = {
      .always_follow = true, .ceiling = ceiling_of(options), .on_record = [&](const Record& record) {
        fetched.decision = record.decision;
        fetched.why = {record.reason, std::string(record.detail), std::string(record.fix),
                       std::string(record.rule)};
        fetched.hops.assign(record.hops.begin(), record.hops.end());
      }};
  SnapshotMaker maker(services.metrics);
  auto snapshot = maker.make(policy, options.subject.role);
  if (!snapshot) return snapshot.error();
  auto addresses = own_addresses();
  if (!addresses) return addresses.error();
  snapshot->local.addresses = *std::move(addresses);
  if (const base::Status opened = open_network(services, options.network); !opened) return opened.error();

  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
      ::fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0) {
    return base::system_error("cannot make a socket pair");
  }
  const base::Fd ours(ends[0]);
  auto arrival = std::make_unique<Arrival>(Arrival{
      .socket = base::Fd(ends[1]), .job = std::make_shared<Job>(Job::Terms{"fetch", options.subject.role})});
  std::string answer;
  {
    Crew crew(services, std::make_shared<const Snapshot>(*std::move(snapshot)), 1);
    crew.run_on_first([&] { serve_connection(crew.first(), std::move(arrival)); });
    answer = converse(ours, url);
  }
  if (fetched.succeeded() && !read_answer(answer, fetched)) {
    fetched = {policy::Decision::error,
               {policy::Reason::bad_response, "the body is cut short"},
               std::move(fetched.hops)};
  }
  return fetched;
}

}  // namespace sallyport::proxy::cli
