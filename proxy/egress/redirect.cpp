#include "proxy/egress/redirect.hpp"

namespace sallyport::proxy {

using policy::Reason;

bool has_location_to_judge(const http::ResponseHead& response) {
  return response.status() / 100 == 3 && response.find("location");
}

Result<Redirect> read_redirect(const http::ResponseHead& response, const policy::Request& current) {
  const std::string_view location = response.find("location").value_or("");
  const auto differs = [&](const http::Field& field) {
    return field.key == "location" && field.value != location;
  };
  if (std::ranges::any_of(response.fields(), differs))
    return failure(Reason::redirect_denied, "the redirect has two different Location fields");
  auto url = policy::Url::parse(location, &current.url);
  if (!url) return failure(Reason::redirect_denied, "the Location is not a valid http or https URL");

  const int status = response.status();
  const bool becomes_get = (status == 303 && current.method != "HEAD") ||
                           ((status == 301 || status == 302) && current.method == "POST");
  return Redirect{.request = {*std::move(url), becomes_get ? "GET" : current.method, current.kind},
                  .automatic = (status >= 301 && status <= 303) || status == 307 || status == 308,
                  .drops_body = becomes_get && current.method != "GET"};
}

bool is_browser(const http::RequestHead& head) {
  // Browsers send Sec-Fetch-Dest only over TLS. Node's fetch sends Sec-Fetch-Mode and Accept-Language too.
  return head.find("sec-fetch-dest") || head.find("upgrade-insecure-requests") ||
         (head.find("user-agent").value_or("").starts_with("Mozilla/") && head.find("accept-language"));
}

Failure as_redirect_failure(const Cause& cause) {
  Cause reported = cause;
  // The address is the hop's, and is logged there.
  reported.address.reset();
  if (info(cause.reason).decision == policy::Decision::deny && cause.reason != Reason::too_many_redirects &&
      cause.reason != Reason::revoked) {
    reported.detail.insert(0, std::string(name_of(cause.reason)) + ": ");
    reported.reason = Reason::redirect_denied;
  }
  return std::make_shared<const Cause>(std::move(reported));
}

}  // namespace sallyport::proxy
