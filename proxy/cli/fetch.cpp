#include <boost/json.hpp>
#include <iostream>

#include "base/crypto.hpp"
#include "policy/load/load.hpp"
#include "proxy/cli/fetcher.hpp"

namespace sallyport::proxy::cli {
namespace {

namespace json = boost::json;
using base::to_valid_utf8;
using policy::Reason;

void print_json(const std::string& asked, const policy::Url* url, const Fetched& fetched) {
  json::array hops;
  for (const Hop& hop : fetched.hops)
    hops.emplace_back(json::object{{"status", hop.status}, {"url", hop.url.to_string()}});
  const bool plain = fetched.why.reason == Reason::none;
  json::object object{{"url", to_valid_utf8(asked)},
                      {"decision", name_of(fetched.decision)},
                      {"reason", plain ? json::value() : json::value(name_of(fetched.why.reason))},
                      {"hops", std::move(hops)}};
  if (fetched.succeeded() && url != nullptr) {
    const bool is_text = to_valid_utf8(fetched.body) == fetched.body;
    object["final_url"] = (fetched.hops.empty() ? *url : fetched.hops.back().url).to_string();
    object["status"] = fetched.status;
    object["content_type"] =
        fetched.content_type.empty() ? json::value() : json::value(to_valid_utf8(fetched.content_type));
    object["untrusted"] = true;
    object["body_encoding"] = is_text ? "utf-8" : "base64";
    object["body"] = is_text ? fetched.body : base::to_base64(fetched.body);
  } else {
    // This output may go to a model, so like a refusal on the wire it says nothing of the network.
    object["message"] = info(fetched.why.reason).summary;
  }
  std::cout << json::serialize(object) << '\n';
}

void print_body(std::string_view body) {
  if (::isatty(STDOUT_FILENO) == 0) {
    std::cout << body;
    return;
  }
  // A terminal would obey the page's escape sequences.
  while (!body.empty()) {
    std::string_view line = base::take_until(body, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    std::vector<std::string> cells;
    for (const std::string_view cell : base::split(line, '\t')) cells.push_back(base::printable(cell));
    std::cout << base::join(cells, "\t") << '\n';
  }
}

void explain(const policy::Refusal& why) {
  std::cerr << "sallyport: " << name_of(why.reason) << ": "
            << base::printable(why.detail.empty() ? info(why.reason).summary : why.detail) << '\n';
  if (!why.fix.empty()) std::cerr << "  to allow: " << base::printable(why.fix) << '\n';
}

}  // namespace

Outcome fetch(const FetchOptions& options) {
  const auto policy = options.subject.policy.empty()
                          ? policy::allow_any_public_host(
                                "{redirects: unlimited, response_bytes: unlimited, total_time: unlimited}")
                          : policy::load_path(options.subject.policy);
  if (!policy) return policy.error();
  if (const auto role = find_role(**policy, options.subject.role); !role) return role.error();
  const auto url = policy::Url::parse_as_sent(options.url);
  const auto fetched = url ? run_fetch(options, *policy, *url) : Fetched{policy::Decision::deny, url.error()};
  if (!fetched) return fetched.error();

  if (options.json) {
    print_json(options.url, url ? &*url : nullptr, *fetched);
  } else if (fetched->succeeded()) {
    print_body(fetched->body);
    if (fetched->status >= 300) std::cerr << "sallyport: the server answered " << fetched->status << '\n';
  } else {
    explain(fetched->why);
  }
  if (fetched->succeeded()) return success;
  return fetched->decision == policy::Decision::deny ? refused : network_failed;
}

}  // namespace sallyport::proxy::cli
