#include "proxy/egress/upload.hpp"

namespace sallyport::proxy {
namespace {

using policy::Reason;
using Input = http::Stream::Input;

constexpr std::size_t most_kept = 64 * 1024;
constexpr std::size_t bytes_per_round = 64 * 1024;

}  // namespace

Failure Upload::check_size(const policy::Limits& limits) const {
  const std::uint64_t cap = limits.request_bytes;
  if (!has_content() || (cap > 0 && std::max(framing_.bytes, bytes_) <= cap)) return nullptr;
  return failure(Reason::request_too_large, "the body is larger than request_bytes");
}

void Upload::restart(http::Stream& origin) {
  finished_ = abandoned_;
  if (abandoned_) {
    origin.send_end({}, true);
  } else {
    origin.send_content(copy_);
  }
}

Result<bool> Upload::pass_on(http::Stream& origin, const policy::Limits& limits, const RequestRules& rules) {
  if (finished_) return false;
  const std::uint64_t before = bytes_;
  while (bytes_ - before < bytes_per_round) {
    const std::string_view content = client_.take_content();
    if (content.empty()) break;
    bytes_ += content.size();
    if (Failure too_large = check_size(limits)) return too_large;
    if (bytes_ <= most_kept) copy_ += content;
    origin.send_content(content);
  }
  const Input input = client_.input();
  if (input == Input::malformed) return failure(Reason::bad_request, "the body's framing is malformed");
  if (input == Input::cut_short) return failure(Reason::client_closed);
  if (input != Input::open) finish(origin, rules);
  return finished_ || bytes_ > before;
}

void Upload::finish(http::Stream& origin, const RequestRules& rules) {
  finished_ = true;
  http::Trailers trailers;
  // Trailers are a body too, as far as a rule that allows none is concerned.
  const bool has_trailers =
      has_content() && !client_.trailers().empty() && trailers.parse(client_.trailers());
  origin.send_end(has_trailers ? forward_request_trailers(trailers, rules) : http::FieldList(), true);
}

}  // namespace sallyport::proxy
