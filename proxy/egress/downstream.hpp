#pragma once

#include "proxy/egress/relay.hpp"
#include "proxy/http/stream.hpp"

namespace sallyport::proxy {

/// The client's side of one HTTP request. Each front end has its own.
class Downstream {
 public:
  enum class Presence {
    present,
    /// It has closed its side. Such a client is nearly always gone, but a few still listen.
    half_closed,
    gone,
  };

  virtual ~Downstream() = default;

  virtual http::Stream& body() = 0;
  /// For interim responses too. It only queues; `body().flush()` sends.
  virtual void send_head(const http::OutgoingResponse& response) = 0;
  virtual bool takes_trailers() const = 0;
  virtual Presence presence() = 0;
  /// After a 101, which only a front end that passes on a request for WebSocket can get.
  virtual void switch_protocols(OpenTunnel) {}
};

}  // namespace sallyport::proxy
