#include "base/text.hpp"
#include "sandbox-runner/jail/jail_state.hpp"
#include "sandbox-runner/protocol/config.hpp"
#include "target.hpp"

namespace sallyport::fuzz {
namespace {

using runner::Outcome;
namespace protocol = runner::protocol;

template <typename Message>
void require_one_encoding(std::string_view bytes) {
  const auto message = protocol::decode<Message>(bytes);
  require(!message || protocol::encode(*message) == bytes, "a message has one encoding");
}

}  // namespace

/// The input is packets from a jail's init, each after one byte that gives its size.
void exercise(std::string_view input) {
  require_one_encoding<protocol::JailConfig>(input);
  runner::JailState state;
  const auto main = *state.add_process(true, {});
  const auto other = *state.add_process(false, {});
  while (!input.empty()) {
    const std::string_view packet = input.substr(1, static_cast<unsigned char>(input[0]));
    input.remove_prefix(1 + packet.size());
    require_one_encoding<protocol::Event>(packet);
    require_one_encoding<protocol::Request>(packet);
    const auto before = state.ending();
    const bool was_ready = state.is_ready();
    state.on_packet(packet);
    if (before) {
      require(state.ending()->outcome == before->outcome, "the first ending stands");
    } else if (state.ending() && was_ready) {
      require(state.ending()->outcome != Outcome::setup_failed, "a guest cannot claim that no code ran");
    }
  }
  state.on_init_killed();
  state.abandon_processes();
  const auto& ending = *state.ending();
  require(std::ranges::none_of(ending.error, base::is_control), "an error is safe for a terminal");
  require(ending.outcome != Outcome::exited || ending.status == main.status.get(),
          "only the main process decides");
  for (const runner::ExitStatus& status : {main.status.get(), other.status.get()})
    require(status.code.has_value() != status.signal.has_value(), "every process gets a code or a signal");
}

}  // namespace sallyport::fuzz
