#include "http2_client.hpp"

#include <array>

namespace sallyport::bench {
namespace {

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

/// nghttp2 copies both texts, and changes neither.
nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

}  // namespace

Http2Client::Http2Client(Connection& connection, std::string authority, std::size_t body_size)
    : connection_(connection), authority_(std::move(authority)), body_size_(body_size) {
  nghttp2_session_callbacks* callbacks = nullptr;
  require(nghttp2_session_callbacks_new(&callbacks) == 0, "out of memory");
  nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
  nghttp2_session* session = nullptr;
  require(nghttp2_session_client_new(&session, callbacks, this) == 0, "out of memory");
  session_.reset(session);
  nghttp2_session_callbacks_del(callbacks);

  // Browsers and curl open the connection's window about this far.
  constexpr std::int32_t window = 16 << 20;
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, window);
}

void Http2Client::get(std::function<void()> done) {
  const std::array fields{field(":method", "GET"),         field(":scheme", "https"),
                          field(":authority", authority_), field(":path", "/item"),
                          field("user-agent", "bench/1"),  field("accept", "*/*")};
  const std::int32_t id =
      nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), nullptr, nullptr);
  require(id > 0, "cannot open a stream");
  streams_.emplace(id, Stream{std::move(done)});
}

void Http2Client::exchange() {
  std::string output;
  const std::uint8_t* frame = nullptr;
  for (long size = 0; (size = nghttp2_session_mem_send(session_.get(), &frame)) > 0;)
    output += as_text(frame, size);
  if (!output.empty()) connection_.send(output);

  std::array<char, 1 << 14> buffer;
  const std::size_t count = connection_.read_some(buffer);
  require(count > 0, "the proxy closed an HTTP/2 connection");
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(buffer.data());
  require(nghttp2_session_mem_recv(session_.get(), bytes, count) >= 0, "the proxy broke the HTTP/2 protocol");
}

int Http2Client::on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                           std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                           std::uint8_t, void* self) {
  if (as_text(name, name_size) == ":status")
    static_cast<Http2Client*>(self)->streams_.at(frame->hd.stream_id).status = as_text(value, value_size);
  return 0;
}

int Http2Client::on_data(nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t*,
                         std::size_t size, void* self) {
  static_cast<Http2Client*>(self)->streams_.at(id).received += size;
  return 0;
}

int Http2Client::on_close(nghttp2_session*, std::int32_t id, std::uint32_t error, void* self) {
  auto& client = *static_cast<Http2Client*>(self);
  const Stream stream = std::move(client.streams_.extract(id).mapped());
  require(error == NGHTTP2_NO_ERROR, nghttp2_http2_strerror(error));
  require(stream.status == "200", "a stream got the status " + stream.status);
  require(stream.received == client.body_size_, "a stream's body has the wrong size");
  stream.done();
  return 0;
}

}  // namespace sallyport::bench
