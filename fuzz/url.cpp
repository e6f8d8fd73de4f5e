#include "policy/url/url.hpp"

#include "base/text.hpp"
#include "target.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  using policy::Url;
  static const Url base = *Url::parse("https://base.example/a/b?q");
  const auto url = Url::parse(input, &base);
  if (url) {
    const std::string text = url->to_string();
    require(std::ranges::none_of(text, [](char c) { return c <= ' ' || c > '~'; }),
            "a judged URL is visible ASCII");
    const auto again = Url::parse(text);
    require(again && again->to_string() == text, "a judged URL reads back as itself");
    const auto sent = Url::parse_request_target(text);
    require(sent && sent->same_origin(*url) && sent->target == url->target,
            "a client that follows it asks for the same");
  }
  const auto sent = Url::parse_request_target(input);
  const auto typed = Url::parse(input);
  if (sent && typed) require(sent->same_origin(*typed), "check and the proxy see one host");
}

}  // namespace sallyport::fuzz
