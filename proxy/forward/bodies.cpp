#include "proxy/forward/bodies.hpp"

#include "proxy/forward/headers.hpp"

namespace sallyport::proxy {
namespace {

using http::Coding;
using http::Framing;
using policy::Reason;

/// Of a request's body, for a retry or a 307.
constexpr std::size_t most_kept = 64 * 1024;

}  // namespace

bool Upload::fits() {
  const std::uint64_t cap = passage_.limits().request_bytes;
  const bool too_large =
      framing().has_content() && (cap == 0 || std::max(framing_.bytes, decoder_.content_bytes()) > cap);
  return !too_large || passage_.fail(Reason::request_too_large, "the body is larger than request_bytes");
}

bool Upload::start(Peer& client, Peer& origin) {
  if (!abandoned_) {
    http::append_content(origin.output(), framing_.kind, copy_);
    if (received()) http::append_end(origin.output(), framing_.kind);
  }
  return take(client, origin);
}

bool Upload::take(Peer& client, Peer& origin) {
  std::string& out = origin.output();
  if (!finished()) {
    std::string_view input = client.input();
    while (!input.empty() && !decoder_.done() && !decoder_.failed()) {
      const std::string_view content = decoder_.take(input);
      if (decoder_.content_bytes() <= most_kept) copy_ += content;
      http::append_content(out, framing_.kind, content);
    }
    client.consume(client.input().size() - input.size());
    if (decoder_.failed()) return passage_.fail(Reason::bad_request, "the body's chunks are malformed");
    if (!fits()) return false;
    if (received()) http::append_end(out, framing_.kind);
    if (!received() && client.input_over()) return passage_.fail(Reason::client_closed);
  }
  return origin.output_failed() || passage_.count(out.size(), 0);
}

bool Upload::pump(Peer& client, Peer& origin) {
  const bool moved = origin.flush();
  if (finished() || !origin.flushed() || (client.input().empty() && !client.fill())) return moved;
  if (take(client, origin)) origin.flush();
  return true;
}

bool read_origin(Passage& passage, Peer& origin) {
  const std::size_t before = origin.input().size();
  if (!origin.fill()) return false;
  passage.count(0, origin.input().size() - before);
  return true;
}

bool body_is_acceptable(Passage& passage, const http::ResponseHead& head, bool masked) {
  if (!head.framing().has_content()) return true;
  const policy::Limits& limits = passage.limits();
  if (const auto& types = passage.terms().content_types; types && !content_type_allowed(head, *types)) {
    return passage.fail(Reason::content_type_not_allowed,
                        "the type is " + base::quote(head.find("content-type").value_or("")));
  }
  if (head.framing().bytes > limits.response_bytes)
    return passage.fail(Reason::response_too_large, "the body is larger than response_bytes");
  if (!masked && limits.decoded_bytes == policy::unlimited) return true;
  const Coding coding = http::coding_of(head);
  if (coding == Coding::identity) {
    return head.framing().bytes <= limits.decoded_bytes ||
           passage.fail(Reason::response_too_large, "the body is larger than decoded_bytes");
  }
  if (masked) return passage.fail(Reason::bad_response, "an encoded body could hide the injected secret");
  return coding != Coding::other ||
         passage.fail(Reason::bad_response, "decoded_bytes cannot be counted in this Content-Encoding");
}

Download::Download(Passage& passage, const http::ResponseHead& head, Framing::Kind to_client,
                   const std::shared_ptr<const Credential>& credential)
    : passage_(passage), decoder_(head.framing()), to_client_(to_client) {
  if (credential) masker_.emplace(credential);
  if (passage.limits().decoded_bytes == policy::unlimited || !head.framing().has_content()) return;
  if (const Coding coding = http::coding_of(head); coding != Coding::identity)
    inflater_ = std::make_unique<http::Inflater>(coding);
}

bool Download::within_caps(std::string_view content) {
  const policy::Limits& limits = passage_.limits();
  if (decoder_.content_bytes() > limits.response_bytes)
    return passage_.fail(Reason::response_too_large, "the body is larger than response_bytes");
  const auto count = [&](std::string_view decoded) {
    return (decoded_bytes_ += decoded.size()) <= limits.decoded_bytes;
  };
  if (!inflater_) {
    count(content);
  } else if (inflater_->feed(content, count) == http::Inflater::Status::corrupt) {
    return passage_.fail(Reason::bad_response, "the compressed body is corrupt");
  }
  return decoded_bytes_ <= limits.decoded_bytes ||
         passage_.fail(Reason::response_too_large, "the body is larger than decoded_bytes");
}

bool Download::take(Peer& origin, Peer& client) {
  std::string& out = client.output();
  std::string_view input = origin.input();
  while (!input.empty() && !decoder_.done() && !decoder_.failed()) {
    const std::string_view content = decoder_.take(input);
    // Checked first, so that the last bytes of a body past its cap never arrive.
    if (!within_caps(content)) return false;
    masker_ ? http::append_content(out, to_client_, masker_->feed(content, false))
            : http::append_content(out, to_client_, content);
  }
  origin.consume(origin.input().size() - input.size());
  if (origin.input_over() && !origin.input_failed()) decoder_.end_of_input();
  if (decoder_.done()) {
    if (masker_) http::append_content(out, to_client_, masker_->feed("", true));
    http::append_end(out, to_client_);
    ended_ = true;
  } else if (decoder_.failed() || origin.input_over()) {
    return passage_.fail(Reason::bad_response, "the body is malformed or cut short");
  }
  return true;
}

bool Download::pump(Peer& origin, Peer& client) {
  const bool moved = client.flush();
  if (ended_ || !client.flushed() || !read_origin(passage_, origin)) return moved;
  if (!passage_.failed() && take(origin, client)) client.flush();
  return true;
}

}  // namespace sallyport::proxy
