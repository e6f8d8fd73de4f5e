#include "proxy/http/http1_stream.hpp"

#include "proxy/http/serialise.hpp"

namespace sallyport::proxy::http {

template <typename Write>
void Http1Stream::queue(Write write) {
  std::string& out = connection_.output();
  const std::size_t before = out.size();
  write(out);
  if (!connection_.output_failed()) traffic_.sent += out.size() - before;
}

void Http1Stream::expect_request_body(const Framing& framing) {
  decoder_ = BodyDecoder(framing);
}

void Http1Stream::expect_response_body(const Framing& framing) {
  decoder_ = BodyDecoder(framing);
  keeps_trailers_ = true;
}

void Http1Stream::send_request(const OutgoingRequest& request) {
  output_kind_ = request.framing.kind;
  queue([&](std::string& out) { append_request_head(out, request); });
}

void Http1Stream::send_response(const OutgoingResponse& response, Framing::Kind kind,
                                std::string_view connection) {
  if (response.status >= 200 || response.status == 101) {
    response_start_ = connection_.output().size();
    responded_ = true;
    output_kind_ = kind;
  }
  queue([&](std::string& out) { append_response_head(out, response, kind, connection); });
}

bool Http1Stream::retract_response() {
  if (!response_start_) return !responded_;
  connection_.output().resize(*std::exchange(response_start_, std::nullopt));
  responded_ = false;
  return true;
}

bool Http1Stream::receive() {
  const std::size_t before = connection_.input().size();
  if (connection_.fill()) {
    traffic_.received += connection_.input().size() - before;
    return true;
  }
  // Many peers write the head and the body apart, and Nagle's algorithm then holds the body back.
  if (!decoder_.done() && !std::exchange(acknowledged_, true)) connection_.socket().acknowledge_now();
  return false;
}

std::string_view Http1Stream::take_content() {
  std::string_view rest = connection_.input();
  const std::string_view content = decoder_.take(rest);
  connection_.consume(connection_.input().size() - rest.size());
  if (rest.empty() && !decoder_.done() && connection_.input_over() && !connection_.input_failed())
    ended_by_close_ = decoder_.end_of_input();
  return content;
}

Stream::Input Http1Stream::input() const {
  if (decoder_.failed()) return Input::malformed;
  if (decoder_.done())
    return ended_by_close_ && connection_.transport().ended_without_alert() ? Input::unconfirmed
                                                                            : Input::complete;
  return connection_.input_over() && connection_.input().empty() ? Input::cut_short : Input::open;
}

void Http1Stream::pace(const Tenant& tenant, bool backed_up) {
  if (backed_up || connection_.socket().may_have_input()) connection_.socket().hold_back(tenant);
}

void Http1Stream::send_content(std::string_view content) {
  queue([&](std::string& out) { append_content(out, output_kind_, content); });
}

void Http1Stream::send_end(const FieldList& trailers, bool confirmed) {
  unconfirmed_end_ = !confirmed;
  queue([&](std::string& out) { append_end(out, output_kind_, trailers); });
}

bool Http1Stream::flush() {
  response_start_.reset();
  return connection_.flush();
}

}  // namespace sallyport::proxy::http
