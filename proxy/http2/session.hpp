#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "proxy/http2/stream.hpp"

/// HTTP/2 through nghttp2, without I/O.
namespace sallyport::proxy::http2 {

constexpr std::uint32_t max_streams = 100;
constexpr std::size_t max_continuation_frames = 8;
/// A client may reset this many streams at once, and then this many a second; and make us reset as many.
constexpr std::int64_t reset_burst = 1000;
constexpr std::int64_t resets_per_second = 30;

/// Either end of one HTTP/2 connection.
class Session {
 public:
  enum class Side { server, client };

  /// `driver` is woken when there is something new to send. It must not use the session before it returns.
  Session(Side side, Wakeable& driver);
  /// The streams that are still open are cut.
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Reads frames, and returns how many bytes it has used. It stops early to bound the work of one call.
  std::size_t receive(std::string_view input);
  /// Whether it has stopped early, and has to be called again even with no input.
  bool paused() const { return paused_; }
  /// Appends frames, up to about 64 KiB.
  void send(std::string& out);

  /// On a server: the next stream that the client has opened, or null. One that had no valid head is closed.
  std::shared_ptr<Stream> accept();
  /// On a client: a new stream.
  std::shared_ptr<Stream> open();
  bool can_open() const;

  /// Asks a client to open no more streams, but still takes those that come.
  void announce_shutdown();
  /// Lets the open streams finish, and takes no new ones.
  void go_away(std::uint32_t code = NGHTTP2_NO_ERROR);
  /// Whether nothing more will be sent or received.
  bool is_over() const;
  /// Without a stream whose head is still arriving, which nobody serves or times yet.
  bool has_active_streams() const;
  /// On a server: the stream whose head has begun and not ended, or 0 until the client's preface has come.
  std::optional<std::int32_t> awaited_head() const { return awaited_head_; }

 private:
  friend class Stream;
  struct Callbacks;

  nghttp2_session* handle() const { return handle_; }
  bool is_server() const { return side_ == Side::server; }
  void wake_driver() { driver_.wake(); }
  void submit(Stream& stream, const std::vector<nghttp2_nv>& head, bool has_body);
  void abandon(Stream& stream, std::uint32_t code);

  Stream* find(std::int32_t id) const;
  void begin_head(const nghttp2_frame& frame);
  int add_field(std::int32_t id, std::string_view name, std::string_view value);
  int count_field(Stream& stream, std::size_t bytes);
  void end_frame(const nghttp2_frame& frame);
  void count_provoked_reset();
  void close(std::int32_t id, std::uint32_t code);

  Side side_;
  Wakeable& driver_;
  nghttp2_session* handle_ = nullptr;
  std::unordered_map<std::int32_t, std::shared_ptr<Stream>> streams_;
  /// A client's streams that have no id yet.
  std::vector<std::shared_ptr<Stream>> unsubmitted_;
  std::deque<std::shared_ptr<Stream>> arrived_;
  /// Bytes of fields that this call of `receive` has decoded.
  std::size_t decoded_bytes_ = 0;
  std::optional<std::int32_t> awaited_head_ = 0;
  /// When the resets so far will have been paid off.
  TimePoint resets_paid_;
  bool paused_ = false;
  bool going_away_ = false;
  bool broken_ = false;
};

}  // namespace sallyport::proxy::http2
