#include "proxy/io/closing.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;

constexpr auto linger_time = 30s;
constexpr auto linger_idle_time = 2s;

/// A reset discards what has not been acknowledged, and the kernel has no event for that.
Awaitable<> await_acknowledgement(Connection& connection, Waiter& waiter) {
  const TimePoint deadline = Clock::now() + 2s;
  while (connection.socket().has_output() && !connection.output_failed() && !connection.input_failed() &&
         !waiter.interrupted() && Clock::now() < deadline) {
    co_await waiter.wait(Clock::now() + 10ms);
  }
}

Awaitable<> discard_input(Connection& connection, Waiter& waiter) {
  const TimePoint end = Clock::now() + linger_time;
  TimePoint quiet_at = Clock::now() + linger_idle_time;
  for (bool in_time = true; in_time && !connection.input_over();) {
    const bool moved = connection.fill();
    connection.consume(connection.input().size());
    if (moved) quiet_at = Clock::now() + linger_idle_time;
    in_time = co_await waiter.next_round(moved, std::min(end, quiet_at));
  }
}

}  // namespace

Awaitable<bool> flush_all(Connection& connection, Waiter& waiter, TimePoint deadline) {
  for (connection.flush(); !connection.flushed(); connection.flush()) {
    const bool in_time = co_await waiter.wait(deadline);
    if (!in_time) co_return false;
  }
  co_return !connection.output_failed();
}

Awaitable<> prepare_to_close(Connection& connection, Closing closing, Waiter& waiter, TimePoint deadline) {
  const bool sent = co_await flush_all(connection, waiter, deadline);
  if (!sent || closing == Closing::reset) {
    co_await await_acknowledgement(connection, waiter);
    connection.socket().reset_on_close();
  } else if (closing == Closing::orderly) {
    if (!connection.is_plain()) connection.transport().finish_writing();
  } else {
    Transport& transport = closing == Closing::without_alert ? connection.socket() : connection.transport();
    transport.finish_writing();
    co_await discard_input(connection, waiter);
  }
}

}  // namespace sallyport::proxy
