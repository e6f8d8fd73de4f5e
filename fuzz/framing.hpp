#pragma once

#include <string>

#include "proxy/http/body.hpp"
#include "proxy/http/serialise.hpp"
#include "target.hpp"

namespace sallyport::fuzz {

struct Body {
  std::string content;
  std::size_t left_over;
  bool done;
  bool failed;

  bool operator==(const Body&) const = default;
};

inline Body decode(const proxy::http::Framing& framing, std::string_view input, std::size_t step) {
  proxy::http::BodyDecoder decoder(framing);
  std::string content;
  while (!input.empty() && !decoder.done() && !decoder.failed()) {
    std::string_view piece = input.substr(0, step);
    const std::size_t size = piece.size();
    content += decoder.take(piece);
    input.remove_prefix(size - piece.size());
  }
  return {content, input.size(), decoder.done(), decoder.failed()};
}

inline void exercise_body(const proxy::http::Framing& framing, std::string_view input) {
  const Body body = decode(framing, input, input.size());
  require(body == decode(framing, input, 1), "how a body is split changes nothing");
  if (!body.done) return;
  std::string sent;
  proxy::http::append_content(sent, framing.kind, body.content);
  proxy::http::append_end(sent, framing.kind);
  require(decode(framing, sent, sent.size()) == Body{body.content, 0, true, false},
          "a re-framed body has the same content");
}

/// The size of the head at the start of `input`, or 0.
inline std::size_t head_size(std::string_view input) {
  using proxy::http::HeadScanner;
  HeadScanner whole;
  HeadScanner stepwise;
  auto status = HeadScanner::Status::incomplete;
  for (std::size_t size = 0; size <= input.size() && status == HeadScanner::Status::incomplete; ++size) {
    status = stepwise.scan(input.substr(0, size));
  }
  require(whole.scan(input) == status && whole.size() == stepwise.size(),
          "how a head is split changes nothing");
  return status == HeadScanner::Status::complete ? whole.size() : 0;
}

}  // namespace sallyport::fuzz
