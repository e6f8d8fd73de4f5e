#include "web/request_parser.hpp"

#include <boost/beast/http/parser.hpp>

#include "base/text.hpp"

namespace sallyport::web {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;

/// Collects the part of a body that has arrived. Beast's own string body would reserve the whole length that
/// the client announces.
struct PartialBody {
  using value_type = std::string;

  struct reader {
    template <typename Header>
    reader(Header&, std::string& body) : text(body) {}

    void init(const boost::optional<std::uint64_t>&, error_code& error) { error = {}; }
    std::size_t put(boost::asio::const_buffer bytes, error_code& error) {
      error = {};
      text.append(static_cast<const char*>(bytes.data()), bytes.size());
      return bytes.size();
    }
    void finish(error_code& error) { error = {}; }

    std::string& text;
  };
};

/// Beast accepts these heads, but a server in front of us could read them differently.
bool is_ambiguous(std::string_view text, const RequestHead& head) {
  if (text.find("\r\n ") != text.npos || text.find("\r\n\t") != text.npos) return true;
  for (const char* name : {"Authorization", "Host", "Transfer-Encoding"}) {
    if (head.count(name) > 1) return true;
  }
  if (head.count("Transfer-Encoding") == 0) return false;
  return head.is_http_1_0 || !base::equals_ignoring_case(head.field("Transfer-Encoding"), "chunked");
}

}  // namespace

struct RequestParser::Beast {
  Beast() {
    parser.header_limit(2 * max_head_bytes);
    parser.body_limit(UINT64_MAX);
    parser.on_chunk_header(check_extension);
  }

  http::request_parser<PartialBody> parser;
  std::size_t extension_bytes = 0;
  std::function<void(std::uint64_t, boost::beast::string_view, error_code&)> check_extension =
      [this](std::uint64_t, boost::beast::string_view extension, error_code& error) {
        extension_bytes += extension.size();
        if (extension_bytes > max_head_bytes || extension.find('\n') != extension.npos)
          error = http::error::bad_chunk_extension;
      };
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {}

RequestParser::~RequestParser() = default;

RequestParser::Progress RequestParser::parse_head(std::string& input) {
  // Some clients send a line end after a body.
  const std::size_t start = input.starts_with("\r\n") ? 2 : 0;
  const std::size_t end = input.find("\r\n\r\n", start);
  if (end > max_head_bytes)
    return input.size() > max_head_bytes + 3 ? Progress::malformed : Progress::need_more;

  const std::string_view text = std::string_view(input).substr(start, end + 4 - start);
  error_code error;
  beast_->parser.put(boost::asio::const_buffer(text.data(), text.size()), error);
  if (error || !beast_->parser.is_header_done()) return Progress::malformed;

  const auto& message = beast_->parser.get();
  head_ = {.method = message.method_string(),
           .target = message.target(),
           .is_http_1_0 = message.version() < 11,
           .keep_alive = message.version() >= 11 && message.keep_alive()};
  for (const auto& field : message) head_.fields.emplace_back(field.name_string(), field.value());
  if (!beast_->parser.chunked()) head_.content_length = beast_->parser.content_length().value_or(0);
  if (is_ambiguous(text, head_)) return Progress::malformed;
  input.erase(0, end + 4);
  return Progress::done;
}

RequestParser::Progress RequestParser::parse_body(std::string& input, std::string& body) {
  std::string_view rest = input;
  while (!is_done() && !rest.empty()) {
    // Beast throws on a trailer of 64 KiB, so it never sees that much at once.
    const std::string_view window = rest.substr(0, max_head_bytes);
    error_code error;
    const std::size_t used =
        beast_->parser.put(boost::asio::const_buffer(window.data(), window.size()), error);
    rest.remove_prefix(used);
    if (error && error != http::error::need_more) return Progress::malformed;
    if (used == 0 && window.size() == max_head_bytes) return Progress::malformed;
    if (used == 0) break;
  }
  input.erase(0, input.size() - rest.size());
  body += std::exchange(beast_->parser.get().body(), {});
  return is_done() ? Progress::done : Progress::need_more;
}

bool RequestParser::is_done() const {
  return beast_->parser.is_done();
}

std::string_view reason_phrase(int status) {
  return http::obsolete_reason(http::int_to_status(status));
}

}  // namespace sallyport::web
