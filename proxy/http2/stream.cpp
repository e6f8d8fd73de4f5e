#include "proxy/http2/stream.hpp"

#include <cstring>

#include "proxy/http2/session.hpp"

namespace sallyport::proxy::http2 {
namespace {

/// Content is kept in pieces of about this size, which bounds the work on one.
constexpr std::size_t piece_bytes = 48 * 1024;

}  // namespace

void Stream::notify() {
  has_news_ = true;
  if (user_ != nullptr) user_->wake();
}

void Stream::on_head_end(bool ends_stream) {
  ReceivedHead head = std::exchange(arriving_head_, {});
  traffic_.received += head.bytes();
  arriving_bytes_ = 0;
  if (has_final_head_) {
    trailers_in_ = head.too_large() ? "" : head.as_trailers();
    return;
  }
  has_final_head_ = !head.is_interim();
  heads_.push_back({std::move(head), !ends_stream});
  notify();
}

void Stream::on_content(std::string_view content) {
  traffic_.received += content.size();
  if (content_in_.empty() || content_in_.back().size() >= piece_bytes) content_in_.emplace_back();
  content_in_.back() += content;
  notify();
}

void Stream::on_input_end() {
  input_ended_ = true;
  notify();
}

void Stream::on_output_end() {
  output_ = Output::sent;
  has_progress_ = true;
  if (user_ != nullptr) user_->wake();
}

void Stream::on_close(std::uint32_t code) {
  session_ = nullptr;
  closed_ = true;
  if (!input_ended_ || output_ != Output::sent) reset_code_ = code;
  has_progress_ = true;
  notify();
}

std::optional<Stream::Head> Stream::take_head() {
  if (heads_.empty()) return std::nullopt;
  Head head = std::move(heads_.front());
  heads_.pop_front();
  return head;
}

std::string_view Stream::take_content() {
  if (content_in_.empty()) return {};
  taken_ = std::move(content_in_.front());
  content_in_.pop_front();
  taken_bytes_ += taken_.size();
  // Only now may the peer send more, which is how back-pressure passes from end to end.
  if (session_ != nullptr && !input_ended_) {
    nghttp2_session_consume_stream(session_->handle(), id_, taken_.size());
    session_->wake_driver();
  }
  return taken_;
}

http::Stream::Input Stream::input() const {
  if (!content_in_.empty()) return Input::open;
  if (input_ended_) return Input::complete;
  if (malformed_) return Input::malformed;
  return closed_ ? Input::cut_short : Input::open;
}

void Stream::pace(const Tenant& tenant, bool backed_up) {
  if (backed_up || large_buffer_ || taken_bytes_ < small_window || session_ == nullptr) return;
  large_buffer_ = tenant.take_large_buffer();
  if (!large_buffer_) return;
  nghttp2_session_set_local_window_size(session_->handle(), NGHTTP2_FLAG_NONE, id_, large_window);
  session_->wake_driver();
}

void Stream::send_request(const http::OutgoingRequest& request) {
  head_out_ = HeaderBlock(request);
  traffic_.sent += head_out_.bytes();
}

void Stream::send_response(const http::OutgoingResponse& response) {
  HeaderBlock head(response);
  if (response.status >= 200) {
    head_out_ = std::move(head);
  } else if (session_ != nullptr) {
    const std::vector<nghttp2_nv> pairs = head.pairs();
    nghttp2_submit_headers(session_->handle(), NGHTTP2_FLAG_NONE, id_, nullptr, pairs.data(), pairs.size(),
                           nullptr);
    session_->wake_driver();
  }
}

bool Stream::retract_response() {
  if (head_submitted_) return false;
  head_out_ = {};
  content_out_.clear();
  trailers_out_ = {};
  output_ = Output::open;
  return true;
}

void Stream::send_content(std::string_view content) {
  if (closed_) return;
  content_out_ += content;
  traffic_.sent += content.size();
}

// HTTP/2 has no unconfirmed end. Its clients would take one for whole if they met it themselves.
void Stream::send_end(const http::FieldList& trailers, bool /*confirmed*/) {
  trailers_out_ = HeaderBlock(trailers);
  traffic_.sent += trailers_out_.bytes();
  output_ = Output::ending;
}

bool Stream::flush() {
  const bool has_more = flushed_bytes_ < content_out_.size() || (has_sent_end() && !end_flushed_);
  if (session_ != nullptr && (head_submitted_ ? has_more : !head_out_.empty())) {
    flushed_bytes_ = content_out_.size();
    end_flushed_ = has_sent_end();
    session_->wake_driver();
    if (head_submitted_) {
      nghttp2_session_resume_data(session_->handle(), id_);
    } else {
      submit_head();
    }
  }
  return std::exchange(has_progress_, false);
}

bool Stream::flushed() const {
  return closed_ ||
         (head_out_.empty() && content_out_.empty() && (output_ == Output::open || output_ == Output::sent));
}

void Stream::submit_head() {
  head_submitted_ = true;
  HeaderBlock head = std::exchange(head_out_, {});
  const bool has_body = output_ != Output::ending || !content_out_.empty() || !trailers_out_.empty();
  session_->submit(*this, head.pairs(), has_body);
}

ssize_t Stream::fill_frame(std::span<std::uint8_t> frame, std::uint32_t& flags) {
  const std::size_t count = std::min(frame.size(), flushed_bytes_ - sent_bytes_);
  std::memcpy(frame.data(), content_out_.data() + sent_bytes_, count);
  sent_bytes_ += count;
  if (count > 0) has_progress_ = true;
  if (sent_bytes_ < flushed_bytes_) return static_cast<ssize_t>(count);

  content_out_.erase(0, std::exchange(sent_bytes_, 0));
  flushed_bytes_ = 0;
  if (count > 0 && user_ != nullptr) user_->wake();
  if (!end_flushed_) return count > 0 ? static_cast<ssize_t>(count) : ssize_t{NGHTTP2_ERR_DEFERRED};
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!trailers_out_.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const std::vector<nghttp2_nv> pairs = trailers_out_.pairs();
    if (nghttp2_submit_trailer(session_->handle(), id_, pairs.data(), pairs.size()) != 0)
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  return static_cast<ssize_t>(count);
}

void Stream::release(std::uint32_t code) {
  user_ = nullptr;
  if (session_ == nullptr) return;
  // RFC 9113, section 8.1: after a whole response, NO_ERROR tells the client to stop sending.
  const bool answered = output_ == Output::sent && session_->is_server();
  session_->abandon(*this, answered ? std::uint32_t{NGHTTP2_NO_ERROR} : code);
}

}  // namespace sallyport::proxy::http2
