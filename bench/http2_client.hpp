#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "connection.hpp"

namespace sallyport::bench {

/// Concurrent GETs on one connection. Each has to bring a 200 with a body of `body_size` bytes.
class Http2Client {
 public:
  Http2Client(Connection& connection, std::string authority, std::size_t body_size);

  /// Queues a request. `done` is called from exchange().
  void get(std::function<void()> done);
  /// Sends what is queued, and takes in one read.
  void exchange();
  std::size_t open_streams() const { return streams_.size(); }

 private:
  struct Stream {
    std::function<void()> done;
    std::string status;
    std::size_t received = 0;
  };

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                       std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t,
                       void* self);
  static int on_data(nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t*, std::size_t size,
                     void* self);
  static int on_close(nghttp2_session*, std::int32_t id, std::uint32_t error, void* self);

  Connection& connection_;
  std::string authority_;
  std::size_t body_size_;
  std::unordered_map<std::int32_t, Stream> streams_;
  std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_{nullptr, nghttp2_session_del};
};

}  // namespace sallyport::bench
