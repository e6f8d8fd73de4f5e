#include "proxy/http/body.hpp"

namespace sallyport::proxy::http {

BodyDecoder::BodyDecoder(const Framing& framing)
    : kind_(framing.kind),
      state_(framing.has_content() ? State::content : State::done),
      remaining_(kind_ == Framing::until_close ? UINT64_MAX : framing.bytes) {
  if (kind_ == Framing::chunked) state_ = State::size_first;
}

std::string_view BodyDecoder::take(std::string_view& input) {
  while (!input.empty() && state_ != State::content && !done() && !failed()) {
    state_ = next_state(input.front());
    const bool in_trailers = state_ == State::trailer || state_ == State::trailer_lf ||
                             (state_ == State::trailer_first && !trailers_.empty());
    if (in_trailers && trailers_.size() <= max_head_bytes) trailers_ += input.front();
    input.remove_prefix(1);
    if (skipped_ > max_head_bytes + content_bytes_) state_ = State::failed;
  }
  if (state_ != State::content) return {};
  const std::string_view content = input.substr(0, remaining_);
  input.remove_prefix(content.size());
  content_bytes_ += content.size();
  remaining_ -= content.size();
  if (remaining_ == 0) state_ = kind_ == Framing::chunked ? State::content_cr : State::done;
  return content;
}

bool BodyDecoder::end_of_input() {
  if (kind_ == Framing::until_close) state_ = State::done;
  return done();
}

std::string_view BodyDecoder::trailers() const {
  return trailers_.size() <= max_head_bytes ? std::string_view(trailers_) : "";
}

BodyDecoder::State BodyDecoder::next_state(char c) {
  const auto expect = [c](char wanted, State next) { return c == wanted ? next : State::failed; };
  switch (state_) {
    case State::size_first:
    case State::size: return in_size(c);
    case State::after_size:
      if (c == ' ' || c == '\t' || c == '\r') return skip(c, State::after_size, State::size_lf);
      return expect(';', State::extension);
    case State::extension: return skip(c, State::extension, State::size_lf);
    case State::size_lf: return expect('\n', remaining_ == 0 ? State::trailer_first : State::content);
    case State::content_cr: return expect('\r', State::content_lf);
    case State::content_lf: return expect('\n', State::size_first);
    case State::trailer_first: return skip(c, State::trailer, State::last_lf);
    case State::trailer: return skip(c, State::trailer, State::trailer_lf);
    case State::trailer_lf: return expect('\n', State::trailer_first);
    case State::last_lf: return expect('\n', State::done);
    default: return state_;
  }
}

BodyDecoder::State BodyDecoder::in_size(char c) {
  if (const auto digit = base::parse_unsigned({&c, 1}, 16)) {
    if (remaining_ >> 56 != 0) return State::failed;
    remaining_ = remaining_ << 4 | *digit;
    // A few leading zeros are usual, so only those beyond the usual width count against the sender.
    size_digits_ = state_ == State::size_first ? 1 : size_digits_ + 1;
    if (size_digits_ > 16) ++skipped_;
    return State::size;
  }
  if (state_ == State::size_first) return State::failed;
  state_ = State::after_size;
  return next_state(c);
}

BodyDecoder::State BodyDecoder::skip(char c, State same, State at_cr) {
  if (c == '\r') return at_cr;
  ++skipped_;
  return base::is_control(c) && c != '\t' ? State::failed : same;
}

}  // namespace sallyport::proxy::http
