#include "proxy/http2/session.hpp"

#include <array>

namespace sallyport::proxy::http2 {
namespace {

constexpr std::size_t input_bytes_per_call = 32 * 1024;
constexpr std::size_t output_bytes_per_call = 64 * 1024;
/// A few bytes can stand for kilobytes of fields, so the input's size does not bound the work.
constexpr std::size_t decoded_bytes_per_call = 64 * 1024;
/// What a stream counts for in that bound, whatever its fields.
constexpr std::size_t bytes_per_stream = 2 * 1024;
/// A head past the limit is read to its end and answered, but one this long ends the connection.
constexpr std::size_t hopeless_head_bytes = 4 * http::max_head_bytes;
/// Frames that wait for a peer that provokes them and does not read.
constexpr std::size_t most_queued_frames = 2000;
/// The windows of the streams are what bounds memory. This one only must not hold them up.
constexpr std::int32_t connection_window = 1 << 30;
constexpr std::int32_t least_useful_window = 16 * 1024;
constexpr std::size_t most_waiting_heads = 128;

void require_memory(int result) {
  if (result != 0) throw std::bad_alloc();
}

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

/// nghttp2's calls into a session.
struct Session::Callbacks {
  static Session& of(void* user) { return *static_cast<Session*>(user); }

  static int on_begin_headers(nghttp2_session*, const nghttp2_frame* frame, void* user) {
    of(user).begin_head(*frame);
    return 0;
  }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name,
                       std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t,
                       void* user) {
    return of(user).add_field(frame->hd.stream_id, text_of(name, name_size), text_of(value, value_size));
  }

  /// As in HTTP/1, a client's bad field refuses the request, and an origin's is left out.
  static int on_invalid_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t*,
                               std::size_t name_size, const std::uint8_t*, std::size_t value_size,
                               std::uint8_t, void* user) {
    Session& session = of(user);
    if (session.is_server()) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Stream* const stream = session.find(frame->hd.stream_id);
    return stream == nullptr ? 0 : session.count_field(*stream, name_size + value_size);
  }

  static int on_frame_received(nghttp2_session*, const nghttp2_frame* frame, void* user) {
    of(user).end_frame(*frame);
    return 0;
  }

  static int on_invalid_frame(nghttp2_session*, const nghttp2_frame* frame, int, void* user) {
    if (Stream* const stream = of(user).find(frame->hd.stream_id)) stream->malformed_ = true;
    return 0;
  }

  static int on_data(nghttp2_session* handle, std::uint8_t, std::int32_t id, const std::uint8_t* data,
                     std::size_t size, void* user) {
    if (Stream* const stream = of(user).find(id)) stream->on_content(text_of(data, size));
    return nghttp2_session_consume_connection(handle, size) == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int on_frame_sent(nghttp2_session*, const nghttp2_frame* frame, void* user) {
    Stream* const stream = ends_stream(*frame) ? of(user).find(frame->hd.stream_id) : nullptr;
    if (stream != nullptr) stream->on_output_end();
    // A stream that we have abandoned ourselves is no longer known here.
    if (frame->hd.type == NGHTTP2_RST_STREAM && of(user).find(frame->hd.stream_id) != nullptr)
      of(user).count_provoked_reset();
    return 0;
  }

  /// A response that is not sent, for instance for its size, would otherwise leave its stream open for ever.
  static int on_frame_not_sent(nghttp2_session* handle, const nghttp2_frame* frame, int, void* user) {
    // nghttp2 closes a request's stream by itself.
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST &&
        of(user).find(frame->hd.stream_id) != nullptr)
      nghttp2_submit_rst_stream(handle, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_INTERNAL_ERROR);
    return 0;
  }

  static int on_stream_close(nghttp2_session*, std::int32_t id, std::uint32_t code, void* user) {
    of(user).close(id, code);
    return 0;
  }

  static ssize_t read_content(nghttp2_session*, std::int32_t id, std::uint8_t* frame, std::size_t size,
                              std::uint32_t* flags, nghttp2_data_source*, void* user) {
    Stream* const stream = of(user).find(id);
    return stream != nullptr ? stream->fill_frame({frame, size}, *flags) : ssize_t{NGHTTP2_ERR_DEFERRED};
  }

  static const nghttp2_session_callbacks* table() {
    static const nghttp2_session_callbacks* const callbacks = [] {
      nghttp2_session_callbacks* made = nullptr;
      require_memory(nghttp2_session_callbacks_new(&made));
      nghttp2_session_callbacks_set_on_begin_headers_callback(made, on_begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(made, on_header);
      nghttp2_session_callbacks_set_on_invalid_header_callback(made, on_invalid_header);
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, on_frame_received);
      nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(made, on_invalid_frame);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, on_data);
      nghttp2_session_callbacks_set_on_frame_send_callback(made, on_frame_sent);
      nghttp2_session_callbacks_set_on_frame_not_send_callback(made, on_frame_not_sent);
      nghttp2_session_callbacks_set_on_stream_close_callback(made, on_stream_close);
      return made;
    }();
    return callbacks;
  }

  static const nghttp2_option* options() {
    static const nghttp2_option* const options = [] {
      nghttp2_option* made = nullptr;
      require_memory(nghttp2_option_new(&made));
      nghttp2_option_set_no_auto_window_update(made, 1);
      nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(made, 1);
      nghttp2_option_set_max_continuations(made, max_continuation_frames);
      nghttp2_option_set_stream_reset_rate_limit(made, reset_burst, resets_per_second);
      // nghttp2 counts more for each field than our limit on heads does.
      nghttp2_option_set_max_send_header_block_length(made, 2 * http::max_head_bytes);
      return made;
    }();
    return options;
  }
};

Session::Session(Side side, Wakeable& driver) : side_(side), driver_(driver) {
  const auto create = is_server() ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  require_memory(create(&handle_, Callbacks::table(), this, Callbacks::options()));
  const std::array<nghttp2_settings_entry, 3> settings{{
      is_server() ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams}
                  : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, small_window},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, http::max_head_bytes},
  }};
  broken_ = nghttp2_submit_settings(handle_, NGHTTP2_FLAG_NONE, settings.data(), settings.size()) != 0 ||
            nghttp2_session_set_local_window_size(handle_, NGHTTP2_FLAG_NONE, 0, connection_window) != 0;
}

Session::~Session() {
  nghttp2_session_del(handle_);
  for (const auto& [id, stream] : streams_) stream->on_close(NGHTTP2_CONNECT_ERROR);
  for (const auto& stream : unsubmitted_) stream->on_close(NGHTTP2_REFUSED_STREAM);
}

std::size_t Session::receive(std::string_view input) {
  if (broken_) return input.size();
  input = input.substr(0, input_bytes_per_call);
  decoded_bytes_ = 0;
  paused_ = false;
  const ssize_t used =
      nghttp2_session_mem_recv(handle_, reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  if (used >= 0 && nghttp2_session_get_outbound_queue_size(handle_) <= most_queued_frames) return used;
  broken_ = true;
  paused_ = false;
  nghttp2_session_terminate_session(
      handle_, used == NGHTTP2_ERR_BAD_CLIENT_MAGIC ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_ENHANCE_YOUR_CALM);
  return input.size();
}

void Session::send(std::string& out) {
  for (const std::size_t start = out.size(); out.size() - start < output_bytes_per_call;) {
    const std::uint8_t* frame = nullptr;
    const ssize_t size = nghttp2_session_mem_send(handle_, &frame);
    broken_ |= size < 0;
    if (size <= 0) return;
    out += text_of(frame, size);
  }
}

Stream* Session::find(std::int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

void Session::begin_head(const nghttp2_frame& frame) {
  decoded_bytes_ += bytes_per_stream;
  if (frame.hd.type != NGHTTP2_HEADERS || frame.headers.cat != NGHTTP2_HCAT_REQUEST) return;
  auto stream = std::make_shared<Stream>(*this);
  stream->id_ = frame.hd.stream_id;
  awaited_head_ = frame.hd.stream_id;
  streams_.emplace(frame.hd.stream_id, std::move(stream));
}

int Session::add_field(std::int32_t id, std::string_view name, std::string_view value) {
  Stream* const stream = find(id);
  if (stream == nullptr || stream->heads_.size() > most_waiting_heads ||
      !stream->arriving_head_.add(name, value))
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  return count_field(*stream, name.size() + value.size());
}

int Session::count_field(Stream& stream, std::size_t bytes) {
  decoded_bytes_ += bytes;
  stream.arriving_bytes_ += bytes;
  if (stream.arriving_bytes_ > hopeless_head_bytes) return NGHTTP2_ERR_CALLBACK_FAILURE;
  paused_ = decoded_bytes_ > decoded_bytes_per_call;
  return paused_ ? NGHTTP2_ERR_PAUSE : 0;
}

void Session::end_frame(const nghttp2_frame& frame) {
  awaited_head_.reset();
  const auto found = streams_.find(frame.hd.stream_id);
  if (found == streams_.end()) return;
  Stream& stream = *found->second;
  if (frame.hd.type == NGHTTP2_HEADERS) {
    if (is_server() && !stream.has_final_head_) arrived_.push_back(found->second);
    stream.on_head_end(ends_stream(frame));
  }
  if (ends_stream(frame)) stream.on_input_end();
}

/// nghttp2 limits the resets that a client sends, but a frame that is an error does the same as one.
void Session::count_provoked_reset() {
  constexpr auto cost = Clock::duration(std::chrono::seconds(1)) / resets_per_second;
  const TimePoint now = Clock::now();
  resets_paid_ = std::max(resets_paid_, now) + cost;
  if (is_server() && resets_paid_ > now + reset_burst * cost) go_away(NGHTTP2_ENHANCE_YOUR_CALM);
}

void Session::close(std::int32_t id, std::uint32_t code) {
  if (awaited_head_ == id) awaited_head_.reset();
  auto entry = streams_.extract(id);
  if (!entry) return;
  entry.mapped()->on_close(code);
  if (is_server() && !entry.mapped()->has_final_head_) arrived_.push_back(std::move(entry.mapped()));
}

std::shared_ptr<Stream> Session::accept() {
  if (arrived_.empty()) return nullptr;
  std::shared_ptr<Stream> stream = std::move(arrived_.front());
  arrived_.pop_front();
  return stream;
}

std::shared_ptr<Stream> Session::open() {
  return unsubmitted_.emplace_back(std::make_shared<Stream>(*this));
}

bool Session::can_open() const {
  const std::uint32_t limit =
      nghttp2_session_get_remote_settings(handle_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  // Some origins keep one small window for all streams, which an upload that they do not read uses up.
  if (nghttp2_session_get_remote_window_size(handle_) < least_useful_window) return false;
  return !broken_ && !going_away_ && nghttp2_session_check_request_allowed(handle_) != 0 &&
         streams_.size() + unsubmitted_.size() < std::min(limit, max_streams);
}

void Session::submit(Stream& stream, const std::vector<nghttp2_nv>& head, bool has_body) {
  const nghttp2_data_provider provider{.read_callback = Callbacks::read_content};
  const nghttp2_data_provider* const body = has_body ? &provider : nullptr;
  if (is_server()) {
    if (nghttp2_submit_response(handle_, stream.id_, head.data(), head.size(), body) != 0)
      nghttp2_submit_rst_stream(handle_, NGHTTP2_FLAG_NONE, stream.id_, NGHTTP2_INTERNAL_ERROR);
    return;
  }
  const std::shared_ptr<Stream> shared = stream.shared_from_this();
  std::erase(unsubmitted_, shared);
  stream.id_ = nghttp2_submit_request(handle_, nullptr, head.data(), head.size(), body, nullptr);
  if (stream.id_ > 0) {
    streams_.emplace(stream.id_, shared);
  } else {
    stream.on_close(NGHTTP2_REFUSED_STREAM);
  }
}

void Session::abandon(Stream& stream, std::uint32_t code) {
  if (stream.id_ == 0) {
    std::erase(unsubmitted_, stream.shared_from_this());
  } else {
    nghttp2_submit_rst_stream(handle_, NGHTTP2_FLAG_NONE, stream.id_, code);
    streams_.erase(stream.id_);
  }
  stream.on_close(code);
  wake_driver();
}

void Session::announce_shutdown() {
  nghttp2_submit_shutdown_notice(handle_);
}

void Session::go_away(std::uint32_t code) {
  if (std::exchange(going_away_, true)) return;
  nghttp2_submit_goaway(handle_, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(handle_), code,
                        nullptr, 0);
  wake_driver();
}

bool Session::has_active_streams() const {
  const auto is_active = [&](const auto& entry) { return !is_server() || entry.second->has_final_head_; };
  return !unsubmitted_.empty() || std::ranges::any_of(streams_, is_active);
}

bool Session::is_over() const {
  if (nghttp2_session_get_outbound_queue_size(handle_) > most_queued_frames) return true;
  return broken_ || (nghttp2_session_want_read(handle_) == 0 && nghttp2_session_want_write(handle_) == 0);
}

}  // namespace sallyport::proxy::http2
