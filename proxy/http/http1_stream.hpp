#pragma once

#include "proxy/http/body.hpp"
#include "proxy/http/stream.hpp"
#include "proxy/io/connection.hpp"

namespace sallyport::proxy::http {

/// One request and its response on an HTTP/1 connection. Its owner reads the heads.
class Http1Stream final : public Stream {
 public:
  explicit Http1Stream(Connection& connection) : connection_(connection) {}

  /// The connection's input goes on with a body. The trailers of a client's are dropped.
  void expect_request_body(const Framing& framing);
  void expect_response_body(const Framing& framing);

  void send_request(const OutgoingRequest& request);
  /// `connection` is the value of that field, or empty for none.
  void send_response(const OutgoingResponse& response, Framing::Kind kind, std::string_view connection);
  /// Takes back the final response. False if some of it may have left.
  bool retract_response();
  /// Whether the end that was sent is one that the origin did not confirm.
  bool sent_unconfirmed_end() const { return unconfirmed_end_; }

  bool receive() override;
  std::string_view take_content() override;
  Input input() const override;
  std::string_view trailers() const override { return keeps_trailers_ ? decoder_.trailers() : ""; }
  void pace(const Tenant& tenant, bool backed_up) override;

  void send_content(std::string_view content) override;
  void send_end(const FieldList& trailers, bool confirmed) override;
  bool flush() override;
  bool flushed() const override { return connection_.flushed(); }
  bool output_failed() const override { return connection_.output_failed(); }

 private:
  /// Counts what `write` appends to the output.
  template <typename Write>
  void queue(Write write);

  Connection& connection_;
  BodyDecoder decoder_{{}};
  Framing::Kind output_kind_ = Framing::none;
  /// Where the final response starts in the output, until the first flush.
  std::optional<std::size_t> response_start_;
  bool responded_ = false;
  bool keeps_trailers_ = false;
  bool ended_by_close_ = false;
  bool unconfirmed_end_ = false;
  bool acknowledged_ = false;
};

}  // namespace sallyport::proxy::http
