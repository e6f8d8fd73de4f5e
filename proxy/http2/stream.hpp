#pragma once

#include <list>
#include <optional>

#include "proxy/http/stream.hpp"
#include "proxy/http2/header_block.hpp"
#include "proxy/http2/received_head.hpp"
#include "proxy/io/wakeable.hpp"

namespace sallyport::proxy::http2 {

class Session;

/// What a peer may send on one stream before we have passed any of it on.
constexpr std::int32_t small_window = 256 * 1024;
/// For a long body, while its tenant has a large buffer to spare.
constexpr std::int32_t large_window = 4 * 1024 * 1024;

/// One stream of a Session. It is shared by the session and its user, since either may end first.
class Stream final : public http::Stream, public std::enable_shared_from_this<Stream> {
 public:
  struct Head {
    ReceivedHead fields;
    bool has_body;
  };

  explicit Stream(Session& session) : session_(&session) {}

  /// `user` is woken from inside nghttp2, so it must not use the session before it returns.
  void set_user(Wakeable& user) { user_ = &user; }
  /// The user is done. Unless all of its output has left, the stream is reset with `code`.
  void release(std::uint32_t code);

  /// The next head that has arrived. A response may have interim ones first.
  std::optional<Head> take_head();
  /// The error code with which the stream has ended early. The loss of the connection is `CONNECT_ERROR`.
  std::optional<std::uint32_t> reset_code() const { return reset_code_; }
  /// Whether it was we who reset it, because the peer broke the protocol.
  bool malformed() const { return malformed_; }

  void send_request(const http::OutgoingRequest& request);
  void send_response(const http::OutgoingResponse& response);
  /// Takes back the final response. False if some of it may have left.
  bool retract_response();
  bool has_sent_end() const { return output_ != Output::open; }

  bool receive() override { return std::exchange(has_news_, false); }
  std::string_view take_content() override;
  Input input() const override;
  std::string_view trailers() const override { return trailers_in_; }
  void pace(const Tenant& tenant, bool backed_up) override;

  void send_content(std::string_view content) override;
  void send_end(const http::FieldList& trailers, bool confirmed) override;
  bool flush() override;
  bool flushed() const override;
  bool output_failed() const override { return closed_ && output_ != Output::sent; }

 private:
  friend class Session;

  enum class Output { open, ending, sent };

  // What the session reports.
  void on_head_end(bool ends_stream);
  void on_content(std::string_view content);
  void on_input_end();
  void on_output_end();
  void on_close(std::uint32_t code);
  /// Gives nghttp2 content for a DATA frame.
  ssize_t fill_frame(std::span<std::uint8_t> frame, std::uint32_t& flags);

  void submit_head();
  void notify();

  /// Null once the stream is closed.
  Session* session_;
  Wakeable* user_ = nullptr;
  /// Zero until a request has been submitted.
  std::int32_t id_ = 0;
  bool closed_ = false;
  bool malformed_ = false;
  std::optional<std::uint32_t> reset_code_;
  bool has_news_ = false;

  ReceivedHead arriving_head_;
  /// Of that head, with the fields that were left out.
  std::size_t arriving_bytes_ = 0;
  std::list<Head> heads_;
  bool has_final_head_ = false;
  std::list<std::string> content_in_;
  std::string taken_;
  std::string trailers_in_;
  std::uint64_t taken_bytes_ = 0;
  bool input_ended_ = false;
  Permit large_buffer_;

  HeaderBlock head_out_;
  std::string content_out_;
  /// How much of `content_out_` has been released by `flush`, and how much of that nghttp2 has taken.
  std::size_t flushed_bytes_ = 0;
  std::size_t sent_bytes_ = 0;
  HeaderBlock trailers_out_;
  Output output_ = Output::open;
  bool end_flushed_ = false;
  bool head_submitted_ = false;
  bool has_progress_ = false;
};

}  // namespace sallyport::proxy::http2
