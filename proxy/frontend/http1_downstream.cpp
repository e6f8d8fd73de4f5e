#include "proxy/frontend/http1_downstream.hpp"

#include "proxy/egress/worker.hpp"
#include "proxy/frontend/refusal.hpp"

namespace sallyport::proxy {

using http::Framing;
using policy::Reason;

Http1Downstream::Http1Downstream(Client& client, Style style, const Framing& request_framing)
    : client_(client), style_(style), stream_(client.connection) {
  stream_.expect_request_body(request_framing);
}

std::optional<Closing> Http1Downstream::closing_for_request() const {
  if (stream_.input() != http::Stream::Input::complete) return Closing::lingering;
  if (style_.keeps_alive && !client_.slot.worker.draining()) return std::nullopt;
  return style_.keeps_alive || !client_.connection.input().empty() ? Closing::lingering : Closing::orderly;
}

void Http1Downstream::send_head(const http::OutgoingResponse& response) {
  if (response.status < 200) {
    if (style_.http_1_1) stream_.send_response(response, Framing::none, "");
    return;
  }
  Framing::Kind kind = response.framing.kind;
  if (kind == Framing::chunked && !style_.http_1_1) kind = Framing::until_close;
  ends_by_close_ = kind == Framing::until_close;
  if (!closing_) closing_ = closing_for_request();
  if (!closing_ && ends_by_close_) closing_ = Closing::orderly;

  const std::string_view staying = style_.http_1_1 ? "" : "keep-alive";
  stream_.send_response(response, kind, closing_ ? "close" : staying);
}

Downstream::Presence Http1Downstream::presence() {
  Connection& connection = client_.connection;
  // A pipelined request just waits its turn.
  if (stream_.input() == http::Stream::Input::complete && connection.input().empty()) connection.fill();
  if (connection.input_failed() || connection.output_failed()) return Presence::gone;
  return connection.input_over() && connection.flushed() ? Presence::half_closed : Presence::present;
}

void Http1Downstream::report(Transaction& transaction, const Cause& cause) {
  if (!stream_.retract_response()) {
    closing_ = ends_by_close_ ? Closing::reset : Closing::lingering;
  } else if (cause.reason == Reason::client_closed) {
    closing_ = Closing::orderly;
  } else {
    const Slot& slot = client_.slot;
    if (!closing_) closing_ = closing_for_request();
    if (!closing_ && (cause.reason == Reason::overloaded || slot.over_share() || slot.waiter.interrupted()))
      closing_ = Closing::orderly;
    send_refusal(transaction, cause, style_.head_only ? RefusalForm::head_only : RefusalForm::text, *this);
  }
}

std::optional<Closing> Http1Downstream::closing() const {
  return stream_.sent_unconfirmed_end() && closing_ != Closing::reset ? Closing::without_alert : closing_;
}

}  // namespace sallyport::proxy
