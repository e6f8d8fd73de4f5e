#include "proxy/egress/relay.hpp"

#include "proxy/broker/websocket_masker.hpp"
#include "proxy/egress/worker.hpp"
#include "proxy/io/closing.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;
using policy::Reason;

/// Smaller reads are cheaper to copy than to splice.
constexpr std::size_t bulk_bytes = 16 * 1024;

/// Both ways of a tunnel.
class Relay {
 public:
  Relay(Transaction& transaction, const Admission& admission, Connection& client, Connection& origin,
        const std::shared_ptr<const Credential>& credential)
      : transaction_(transaction), admission_(admission), up_{client, origin}, down_{origin, client} {
    if (credential) masker_ = std::make_unique<WebSocketMasker>(credential);
    count(up_, client.input().size());
  }

  /// Returns whether anything moved.
  bool pump() {
    const bool moved_up = pump(up_);
    const bool moved_down = pump(down_);
    return moved_up || moved_down;
  }

  const Failure& failure() const { return failure_; }
  bool is_over() const { return failure_ || up_.broken() || down_.broken() || (up_.over && down_.over); }
  bool ended_cleanly() const { return !failure_ && !up_.broken() && !down_.broken(); }
  bool client_broke() const { return up_.broken(); }

 private:
  struct Direction {
    /// The sender failed, and all that it sent before has been passed on.
    bool broken() const { return over && from.input_failed(); }
    bool is_backed_up() const { return pipe || !to.flushed() || !from.input().empty(); }

    Connection& from;
    Connection& to;
    Pipes::Loan pipe{};
    bool bulk = false;
    bool over = false;
  };

  bool pump(Direction& way) {
    if (way.over || failure_) return false;
    const bool moved = send(way);
    if (way.is_backed_up()) {
      if (!moved) way.from.socket().hold_back(transaction_.slot.tenant());
      return moved;
    }
    if (way.to.output_failed()) {
      way.over = true;
      return true;
    }
    if (way.from.input_over()) return pass_on_end(way) || moved;
    if (!splice_in(way) && !copy_in(way)) return moved;
    if (!failure_) send(way);
    return true;
  }

  /// Counts bytes that are about to be passed on.
  void count(const Direction& way, std::size_t bytes) {
    const policy::Grant& grant = admission_.grant();
    if (&way == &up_) {
      failure_ = transaction_.bytes_up() + bytes <= grant.tunnel_cap_up()
                     ? transaction_.count(bytes, 0)
                     : proxy::failure(Reason::request_too_large, "the tunnel reached its cap");
    } else {
      failure_ = transaction_.bytes_down() + bytes <= grant.tunnel_cap_down()
                     ? transaction_.count(0, bytes)
                     : proxy::failure(Reason::response_too_large, "the tunnel reached its cap");
    }
  }

  bool splice_in(Direction& way) {
    if (!way.bulk || !way.from.socket().may_have_input()) return false;
    way.pipe = transaction_.slot.worker.pipes.borrow();
    if (!way.pipe) return false;
    const Io io = way.from.socket().splice_to(way.pipe->in.get(), Pipes::capacity);
    way.pipe->held = io.bytes;
    if (io.status == Io::done) {
      count(way, io.bytes);
      return true;
    }
    way.pipe.reset();
    if (io.status == Io::failed) way.from.note_failed_read();
    return io.status == Io::failed;
  }

  bool copy_in(Direction& way) {
    if (!way.from.fill()) return false;
    const std::size_t bytes = way.from.input().size();
    way.bulk = bytes >= bulk_bytes && way.from.is_plain() && way.to.is_plain() && !masker_;
    count(way, bytes);
    return true;
  }

  bool send(Direction& way) {
    Connection& from = way.from;
    Connection& to = way.to;
    if (masker_ && &way == &down_ && !from.input().empty()) {
      if (!masker_->feed(from.input(), to.output())) {
        failure_ = proxy::failure(Reason::bad_response, "the WebSocket frames are malformed");
        return true;
      }
      from.consume(from.input().size());
    }
    const bool moved = to.flush();
    if (!to.flushed() || (!way.pipe && from.input().empty())) return moved;
    const Io io = way.pipe ? to.socket().splice_from(way.pipe->out.get(), way.pipe->held)
                           : to.transport().write(from.input());
    if (io.status == Io::blocked) return moved;
    if (io.status != Io::done) {
      to.note_failed_write();
      way.pipe.reset();
      from.consume(from.input().size());
    } else if (way.pipe) {
      way.pipe->held -= io.bytes;
      if (way.pipe->held == 0) way.pipe.reset();
    } else {
      from.consume(io.bytes);
    }
    return true;
  }

  bool pass_on_end(Direction& way) const {
    // If the other way is over too, closing the socket says the same.
    const bool closes = way.to.is_plain() && (up_.over || down_.over);
    way.over = way.from.input_failed() || closes || way.to.transport().finish_writing().status != Io::blocked;
    return way.over;
  }

  Transaction& transaction_;
  const Admission& admission_;
  Direction up_;
  Direction down_;
  std::unique_ptr<WebSocketMasker> masker_;
  Failure failure_;
};

/// Resets both ends, so that neither takes what it got for everything.
Awaitable<> abort(Connection& client, Connection& origin, bool client_broke, Waiter& waiter) {
  if (client_broke) co_await prepare_to_close(origin, Closing::reset, waiter, Clock::now() + 2s);
  origin.socket().reset_on_close();
  co_await prepare_to_close(client, Closing::reset, waiter, Clock::now() + 2s);
}

}  // namespace

Awaitable<Failure> relay_bytes(Transaction& transaction, const Admission& admission, Connection& client,
                               Connection& origin, const std::shared_ptr<const Credential>& credential) {
  Waiter& waiter = transaction.slot.waiter;
  Relay relay(transaction, admission, client, origin, credential);
  // One timer for both ways: a long download with a silent client is not idle.
  TimePoint last_moved = Clock::now();
  bool in_time = true;
  while (in_time) {
    const bool moved = relay.pump();
    if (relay.is_over()) break;
    if (moved) {
      last_moved = Clock::now();
    } else {
      client.shrink(0);
      origin.shrink(0);
    }
    const TimePoint deadline =
        std::min(transaction.deadline(), after(last_moved, admission.limits().idle_time));
    in_time = co_await waiter.next_round(moved, deadline);
  }
  if (in_time && relay.ended_cleanly()) co_return nullptr;
  const Failure failed = in_time ? relay.failure() : waiter.failure();
  co_await abort(client, origin, relay.client_broke(), waiter);
  co_return failed;
}

}  // namespace sallyport::proxy
