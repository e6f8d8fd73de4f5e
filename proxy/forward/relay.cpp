#include "proxy/forward/relay.hpp"

#include "proxy/broker/websocket_masker.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;
using policy::Reason;

/// Smaller reads are cheaper to copy than to splice.
constexpr std::size_t bulk_bytes = 16 * 1024;

/// One way of a tunnel.
class Direction {
 public:
  Direction(Passage& passage, Peer& from, Peer& to, bool up)
      : passage_(passage), from_(from), to_(to), up_(up) {}

  /// Returns whether anything moved.
  bool pump(Pipes& pipes) {
    if (over_) return false;
    const bool moved = send();
    if (pipe_ || !to_.flushed() || !from_.input().empty()) return moved;
    if (to_.output_failed()) return over_ = true;
    if (from_.input_over()) return pass_on_end() || moved;
    if (!receive(pipes)) return moved;
    if (!passage_.failed()) send();
    return true;
  }

  /// Counts bytes that are about to be passed on.
  bool count(std::size_t bytes) {
    if (up_) {
      if (passage_.bytes_up() + bytes <= passage_.grant().tunnel_cap_up()) return passage_.count(bytes, 0);
      return passage_.fail(Reason::request_too_large, "the tunnel reached its cap");
    }
    if (passage_.bytes_down() + bytes <= passage_.grant().tunnel_cap_down()) return passage_.count(0, bytes);
    return passage_.fail(Reason::response_too_large, "the tunnel reached its cap");
  }

  bool over() const { return over_; }
  /// The sender failed, and all that it sent before has been passed on.
  bool broken() const { return over_ && from_.input_failed(); }

  std::unique_ptr<WebSocketMasker> masker;

 private:
  bool receive(Pipes& pipes) {
    if (!from_.is_plain() || !to_.is_plain() || masker) bulk_ = false;
    // splice stops at an urgent byte, and may take that for the end.
    if (from_.socket().watch().interrupted_input()) bulk_ = false;
    if (bulk_ && !from_.socket().may_have_input()) return false;
    if (bulk_) pipe_ = pipes.borrow();
    std::size_t bytes = 0;
    if (pipe_) {
      const Io io = from_.socket().splice_to(pipe_->in.get(), Pipes::capacity);
      bulk_ = io.status != Io::ended;
      if (bulk_) from_.note_read(io.status);
      bytes = pipe_->held = io.bytes;
      if (bytes == 0) pipe_.reset();
      if (io.status == Io::blocked) return false;
    } else {
      if (!from_.fill()) return false;
      bytes = from_.input().size();
      bulk_ = bytes >= bulk_bytes;
    }
    count(bytes);
    return true;
  }

  bool send() {
    if (masker && !from_.input().empty()) {
      if (!masker->feed(from_.input(), to_.output()))
        return passage_.fail(Reason::bad_response, "the WebSocket frames are malformed");
      from_.consume(from_.input().size());
    }
    const bool moved = to_.flush();
    if (!to_.flushed() || (!pipe_ && from_.input().empty())) return moved;
    const Io io =
        pipe_ ? to_.socket().splice_from(pipe_->out.get(), pipe_->held) : to_.stream().write(from_.input());
    if (io.status == Io::blocked) return moved;
    if (io.status != Io::done) {
      to_.note_failed_write();
      pipe_.reset();
      from_.consume(from_.input().size());
    } else if (!pipe_) {
      from_.consume(io.bytes);
    } else {
      pipe_->held -= io.bytes;
      if (pipe_->held == 0) pipe_.reset();
    }
    return true;
  }

  bool pass_on_end() {
    over_ = from_.input_failed() || to_.stream().finish_writing().status != Io::blocked;
    return over_;
  }

  Passage& passage_;
  Peer& from_;
  Peer& to_;
  Pipes::Loan pipe_;
  bool up_;
  bool bulk_ = false;
  bool over_ = false;
};

}  // namespace

Task<bool> prepare_reset(Peer& peer, Waiter& waiter) {
  const TimePoint deadline = Clock::now() + 2s;
  while (peer.socket().has_output() && !peer.output_failed() && !peer.input_failed() &&
         !waiter.interrupted() && Clock::now() < deadline) {
    co_await waiter.wait(Clock::now() + 10ms);
  }
  peer.socket().reset_on_close();
  co_return true;
}

Task<Next> relay(Client& client, Passage& passage, Peer& origin,
                 const std::shared_ptr<const Credential>& credential) {
  Direction up(passage, client.peer, origin, true);
  Direction down(passage, origin, client.peer, false);
  if (credential) down.masker = std::make_unique<WebSocketMasker>(credential);
  up.count(client.peer.input().size());

  // One timer for both ways: a long download with a silent client is not idle.
  TimePoint last_moved = Clock::now();
  while (!passage.failed() && !up.broken() && !down.broken()) {
    bool moved = up.pump(client.worker.pipes);
    if (!passage.failed()) moved |= down.pump(client.worker.pipes);
    if (up.over() && down.over() && !up.broken() && !down.broken()) co_return Next::close;
    if (moved) {
      last_moved = Clock::now();
    } else {
      client.peer.shrink(0);
      origin.shrink(0);
    }
    const bool in_time = co_await client.waiter.next_round(
        moved || passage.failed(),
        std::min(passage.deadline(), after(last_moved, passage.limits().idle_time)));
    if (!in_time) passage.fail(client.waiter.why());
  }
  if (up.broken()) co_await prepare_reset(origin, client.waiter);
  origin.socket().reset_on_close();
  co_return Next::reset;
}

}  // namespace sallyport::proxy
