#include "proxy/upstream/origin_stream.hpp"

#include "proxy/http/http1_stream.hpp"
#include "proxy/http2/stream.hpp"
#include "proxy/upstream/http2_origin.hpp"

namespace sallyport::proxy {
namespace {

using policy::Reason;

Failure head_too_large() {
  return failure(Reason::bad_response, "the head is too large", "http_response_header_section_size");
}

class Http1OriginStream final : public OriginStream {
 public:
  explicit Http1OriginStream(OwnConnection origin)
      : origin_(std::move(origin)), stream_(origin_->connection) {}

  http::Stream& body() override { return stream_; }
  void send_head(const http::OutgoingRequest& request) override { stream_.send_request(request); }

  Result<bool> take_head(http::ResponseHead& head, std::string_view method) override {
    using enum http::HeadScanner::Status;
    Connection& connection = origin_->connection;
    heard_ |= !connection.input().empty();
    const auto status = scanner_.scan(connection.input());
    if (status == incomplete) return false;
    if (status == too_large) return head_too_large();
    if (status == not_http) return failure(Reason::bad_response, "the answer is not HTTP");
    const base::Status parsed = head.parse(connection.input().substr(0, scanner_.size()), method);
    if (!parsed) return failure(Reason::bad_response, parsed.error().message);
    connection.consume(std::exchange(scanner_, {}).size());
    stream_.expect_response_body(head.framing());
    return true;
  }

  bool is_closed() const override { return origin_->connection.input_over(); }
  bool has_spoken() const override { return heard_; }
  Retry retry() const override { return origin_->reused && !heard_ ? Retry::if_idempotent : Retry::unsafe; }
  OwnConnection release_connection() override { return std::move(origin_); }

 private:
  OwnConnection origin_;
  http::Http1Stream stream_;
  http::HeadScanner scanner_;
  bool heard_ = false;
};

class Http2OriginStream final : public OriginStream {
 public:
  Http2OriginStream(Http2Origin& origin, Wakeable& user) : stream_(origin.open()), reused_(origin.reused()) {
    stream_->set_user(user);
  }
  ~Http2OriginStream() override { stream_->release(NGHTTP2_CANCEL); }

  http::Stream& body() override { return *stream_; }
  void send_head(const http::OutgoingRequest& request) override { stream_->send_request(request); }

  Result<bool> take_head(http::ResponseHead& head, std::string_view method) override {
    const auto received = stream_->take_head();
    if (!received) return false;
    heard_ = true;
    if (received->fields.too_large()) return head_too_large();
    const base::Status parsed = head.parse(received->fields.as_response(received->has_body), method);
    if (!parsed) return failure(Reason::bad_response, parsed.error().message);
    if (!received->has_body) head.set_empty();
    return true;
  }

  bool is_closed() const override { return stream_->input() != http::Stream::Input::open; }

  bool has_spoken() const override { return heard_; }
  Retry retry() const override {
    if (heard_) return Retry::unsafe;
    if (stream_->reset_code() == NGHTTP2_REFUSED_STREAM) return Retry::always;
    if (stream_->reset_code() == NGHTTP2_HTTP_1_1_REQUIRED) return Retry::over_http1;
    return reused_ && stream_->reset_code() == NGHTTP2_CONNECT_ERROR ? Retry::if_idempotent : Retry::unsafe;
  }

  std::optional<std::uint32_t> reset_code() const override {
    const auto code = stream_->reset_code();
    // These are about our own connection to the origin, and would mislead a client about its own.
    const bool is_per_hop = stream_->malformed() || code == NGHTTP2_NO_ERROR ||
                            code == NGHTTP2_CONNECT_ERROR || code == NGHTTP2_REFUSED_STREAM ||
                            code == NGHTTP2_HTTP_1_1_REQUIRED;
    return is_per_hop ? std::nullopt : code;
  }

 private:
  std::shared_ptr<http2::Stream> stream_;
  bool reused_;
  bool heard_ = false;
};

}  // namespace

std::unique_ptr<OriginStream> OriginStream::open(Upstream upstream, Wakeable& user) {
  if (auto* const own = std::get_if<OwnConnection>(&upstream))
    return std::make_unique<Http1OriginStream>(std::move(*own));
  return std::make_unique<Http2OriginStream>(*std::get<SharedConnection>(upstream), user);
}

}  // namespace sallyport::proxy
