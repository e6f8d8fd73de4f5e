#pragma once

#include "proxy/http/stream.hpp"
#include "proxy/io/connection.hpp"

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
  /// The connection, for the bytes that follow a 101. Null in a protocol that cannot be switched.
  virtual Connection* hand_over() { return nullptr; }
};

}  // namespace sallyport::proxy
