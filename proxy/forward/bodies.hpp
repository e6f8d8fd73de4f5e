#pragma once

#include <memory>
#include <optional>

#include "proxy/http/body.hpp"
#include "proxy/http/inflater.hpp"
#include "proxy/path/passage.hpp"

/// Bodies on their way through, under their caps. Each reads only when what it read last has been written,
/// which is the back-pressure. None waits: `pump` returns whether anything moved, and a fault fails the
/// passage.
namespace sallyport::proxy {

class Upload {
 public:
  Upload(Passage& passage, const http::Framing& framing)
      : passage_(passage), framing_(framing), decoder_(framing) {}

  /// Whether the announced body is within the cap.
  bool fits();
  /// After the head has been queued: queues what earlier attempts sent, and what has arrived since.
  bool start(Peer& client, Peer& origin);
  bool pump(Peer& client, Peer& origin);
  /// For a redirect that turns the request into a GET.
  void abandon() { abandoned_ = true; }

  http::Framing framing() const { return abandoned_ ? http::Framing() : framing_; }
  bool abandoned() const { return abandoned_; }
  /// Whether the client has sent all of it.
  bool received() const { return decoder_.done(); }
  bool finished() const { return abandoned_ || received(); }
  /// Whether it could be sent again from the start.
  bool repeatable() const { return abandoned_ || decoder_.content_bytes() == copy_.size(); }

 private:
  /// Queues what has arrived, and counts all of the origin's output, none of which may have left yet.
  bool take(Peer& client, Peer& origin);

  Passage& passage_;
  http::Framing framing_;
  http::BodyDecoder decoder_;
  std::string copy_;
  bool abandoned_ = false;
};

class Download {
 public:
  Download(Passage& passage, const http::ResponseHead& head, http::Framing::Kind to_client,
           const std::shared_ptr<const Credential>& credential);

  /// Queues what has arrived already. False if the passage has failed.
  bool take(Peer& origin, Peer& client);
  bool pump(Peer& origin, Peer& client);
  bool received() const { return ended_; }

 private:
  bool within_caps(std::string_view content);

  Passage& passage_;
  http::BodyDecoder decoder_;
  http::Framing::Kind to_client_;
  std::optional<Masker> masker_;
  std::unique_ptr<http::Inflater> inflater_;
  std::uint64_t decoded_bytes_ = 0;
  bool ended_ = false;
};

/// Whether the response's head shows a body that the rule lets through. If not, the passage fails.
bool body_is_acceptable(Passage& passage, const http::ResponseHead& head, bool masked);

/// Reads once from an origin, and counts what came.
bool read_origin(Passage& passage, Peer& origin);

}  // namespace sallyport::proxy
