#include "framing.hpp"
#include "proxy/broker/websocket_masker.hpp"
#include "proxy/forward/headers.hpp"
#include "proxy/http/inflater.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  namespace http = proxy::http;
  const std::size_t size = head_size(input);
  http::ResponseHead head;
  if (size == 0 || !head.parse(input.substr(0, size), "GET")) return;
  const std::string_view rest = input.substr(size);
  exercise_body(head.framing(), rest);

  std::string sent;
  proxy::append_response_fields(sent, head, {.drop_location = true});
  http::append_framing_field(sent, head.framing());
  sent += "\r\n";
  http::ResponseHead seen;
  require(head_size(sent) == sent.size() && seen.parse(sent, "GET"), "the client gets one well-formed head");
  require(
      seen.status() == head.status() && seen.framing().kind == head.framing().kind && !seen.find("location"),
      "it means what we read");

  if (const http::Coding coding = http::coding_of(head);
      coding == http::Coding::gzip || coding == http::Coding::deflate) {
    std::size_t decoded = 0;
    http::Inflater(coding).feed(rest,
                                [&](std::string_view piece) { return (decoded += piece.size()) < 100'000; });
  }
  if (head.status() == 101) {
    static const auto credential =
        std::make_shared<const proxy::Credential>(policy::Injection{.header = "Key"}, "SECRET");
    std::string frames;
    static_cast<void>(proxy::WebSocketMasker(credential).feed(rest, frames));
  }
}

}  // namespace sallyport::fuzz
