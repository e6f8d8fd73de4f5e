#include "framing.hpp"
#include "policy/load/load.hpp"
#include "proxy/egress/headers.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  static const auto rules = *policy::allow_any_public_host();
  const std::size_t size = head_size(input);
  proxy::http::RequestHead head;
  if (size == 0 || !head.parse(input.substr(0, size))) return;
  exercise_body(head.framing(), input.substr(size));

  const auto url = policy::Url::parse_request_target(head.target());
  if (!url) return;
  const policy::Request request{*url, std::string(head.method())};
  const auto grant = rules->match(*rules->role("default"), request, {});
  if (!grant) return;
  std::string sent;
  proxy::http::append_request_head(sent, proxy::forward_request(head, {request, *grant}));
  proxy::http::RequestHead seen;
  require(head_size(sent) == sent.size() && seen.parse(sent), "the origin gets one well-formed head");
  require(seen.find("host") == url->host_field() &&
              seen.target() == (head.is_for_whole_server() ? "*" : url->target),
          "it names what was judged");
  require(seen.framing().kind == head.framing().kind && seen.framing().bytes == head.framing().bytes,
          "it is framed as we read it");
  require(!seen.find("authorization") && !seen.find("proxy-authorization"), "credentials stay behind");
}

}  // namespace sallyport::fuzz
