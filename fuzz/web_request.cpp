#include "target.hpp"
#include "web/request_parser.hpp"

namespace sallyport::fuzz {
namespace {

struct Parsed {
  web::RequestHead head;
  std::string body;
  std::size_t bytes_left = 0;
};

/// Empty unless `input` starts with a whole request.
std::optional<Parsed> parse(std::string_view input, std::size_t step) {
  using Progress = web::RequestParser::Progress;
  web::RequestParser parser;
  std::string buffer;
  const auto feed = [&](const auto& parse_more) {
    Progress progress = parse_more();
    while (progress == Progress::need_more && !input.empty()) {
      buffer += input.substr(0, step);
      input.remove_prefix(std::min(step, input.size()));
      progress = parse_more();
    }
    return progress == Progress::done;
  };
  std::string body;
  if (!feed([&] { return parser.parse_head(buffer); })) return std::nullopt;
  if (!feed([&] { return parser.parse_body(buffer, body); })) return std::nullopt;
  return Parsed{parser.head(), body, buffer.size() + input.size()};
}

}  // namespace

void exercise(std::string_view input) {
  const auto whole = parse(input, input.size());
  const auto in_pieces = parse(input, 3);
  require(whole.has_value() == in_pieces.has_value(),
          "how a request arrives does not decide whether it is valid");
  if (!whole) return;
  require(whole->head.fields == in_pieces->head.fields && whole->body == in_pieces->body &&
              whole->bytes_left == in_pieces->bytes_left,
          "how a request arrives does not decide where it ends");
  require(whole->head.content_length.value_or(whole->body.size()) == whole->body.size(),
          "a body has its stated length");
}

}  // namespace sallyport::fuzz
