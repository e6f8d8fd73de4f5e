// The first byte picks the side and the size of the pieces. The rest is what the peer sends after its
// preface.

#include <algorithm>

#include "proxy/http2/session.hpp"
#include "target.hpp"

namespace sallyport::fuzz {
namespace {

namespace http = proxy::http;
using proxy::http2::Session;
using StreamPtr = std::shared_ptr<proxy::http2::Stream>;
using namespace std::string_view_literals;

struct Nobody final : proxy::Wakeable {
  void wake() override {}
};

void check_request(const proxy::http2::Stream::Head& received) {
  const std::string text = received.fields.as_request(received.has_body);
  http::RequestHead head;
  if (received.fields.too_large() || !head.parse(text)) return;
  require(text.find("\r\n\r\n") == text.size() - 4, "one HEADERS frame is one head");
  require(received.has_body || !head.framing().has_content(), "a request that has ended announces no body");
}

/// Echoes the stream, as a proxy passes it on. False once it is over.
bool echo(proxy::http2::Stream& stream, bool is_server) {
  static const proxy::Tenant tenant;
  while (const auto head = stream.take_head()) {
    if (is_server) {
      check_request(*head);
      stream.send_response({.status = 200, .framing = {http::Framing::chunked}});
    } else {
      const std::string text = head->fields.as_response(head->has_body);
      require(text.find("\r\n\r\n") == text.size() - 4, "one HEADERS frame is one head");
    }
  }
  stream.pace(tenant, false);
  if (stream.flushed() && !stream.has_sent_end()) {
    stream.send_content(stream.take_content());
    if (stream.input() == http::Stream::Input::complete) {
      http::FieldList trailers;
      if (!stream.trailers().empty()) trailers.add("Trailer-Seen", "1");
      stream.send_end(trailers, true);
    }
  }
  stream.flush();
  return !stream.reset_code() && !(stream.has_sent_end() && stream.flushed());
}

}  // namespace

void exercise(std::string_view input) {
  if (input.empty()) return;
  const bool is_server = (input[0] & 1) == 0;
  const std::size_t piece = 1 + static_cast<unsigned char>(input[0]) / 2 * 8;
  input.remove_prefix(1);

  Nobody nobody;
  std::vector<StreamPtr> streams;
  {
    Session session(is_server ? Session::Side::server : Session::Side::client, nobody);
    if (is_server) session.receive("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"sv);
    while (!is_server && streams.size() < 3) {
      streams.push_back(session.open());
      streams.back()->send_request({"POST", "a.example", "/", {}, {http::Framing::chunked}});
      streams.back()->flush();
    }
    for (std::string out; !session.is_over() && (!input.empty() || session.paused()); out.clear()) {
      session.send(out);
      input.remove_prefix(session.receive(input.substr(0, piece)));
      while (auto stream = session.accept()) streams.push_back(std::move(stream));
      std::erase_if(streams, [&](const StreamPtr& stream) {
        if (echo(*stream, is_server)) return false;
        stream->release(NGHTTP2_CANCEL);
        return true;
      });
      require(streams.size() <= proxy::http2::max_streams, "the number of streams is bounded");
    }
  }
  for (const StreamPtr& stream : streams) {
    while (!stream->take_content().empty()) {
    }
    require(stream->input() != http::Stream::Input::open, "a stream ends with its session");
    stream->release(NGHTTP2_CANCEL);
  }
}

}  // namespace sallyport::fuzz
