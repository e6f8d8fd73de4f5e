#include "proxy/http2/pump.hpp"

namespace sallyport::proxy::http2 {

bool pump(Connection& connection, Session& session) {
  // It reads even while its output is stuck, since both ends could otherwise wait for each other.
  bool moved = connection.input().empty() && !session.paused() && connection.fill();
  if (!connection.input().empty() || session.paused()) {
    connection.consume(session.receive(connection.input()));
    moved = true;
  }
  moved |= connection.flush();
  if (connection.flushed()) {
    session.send(connection.output());
    moved |= connection.flush();
  }
  return moved;
}

bool is_over(const Connection& connection, const Session& session) {
  const bool has_input = !connection.input().empty() || session.paused();
  return session.is_over() || ((connection.input_over() || connection.output_failed()) && !has_input);
}

}  // namespace sallyport::proxy::http2
