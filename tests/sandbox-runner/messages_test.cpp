// What the runner makes of init's packets and of the proxy's replies.

#include "sandbox-runner/egress/messages.hpp"

#include <sys/wait.h>

#include <csignal>

#include "expect.hpp"
#include "sandbox-runner/jail/jail_state.hpp"

namespace sallyport::runner {
namespace {

using test::fails_with;

std::string packet(const protocol::Event& event) {
  return protocol::encode(event);
}

JailState ready_jail() {
  JailState state;
  state.on_packet(packet(protocol::Ready{}));
  return state;
}

TEST(Codec, ACutPaddedOrInflatedMessageIsRefused) {
  const std::string bytes = protocol::encode<protocol::Request>(protocol::CopyLink{"path", "text"});
  EXPECT_EQ(std::get<protocol::CopyLink>(*protocol::decode<protocol::Request>(bytes)).text, "text");
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(protocol::decode<protocol::Request>(bytes.substr(0, size))) << size;
  EXPECT_FALSE(protocol::decode<protocol::Request>(bytes + "x"));
  EXPECT_FALSE(protocol::decode<protocol::Request>("\x7f"));
  EXPECT_FALSE(protocol::decode<protocol::Command>(std::string(64, '\xff')));
  EXPECT_FALSE(protocol::decode<bool>("\x02"));
}

TEST(JailState, OnlyTheMainProcessEndsTheJail) {
  JailState state = ready_jail();
  const auto main = *state.add_process(true, {});
  const auto other = *state.add_process(false, {});
  const auto last = *state.add_process(false, {});
  state.on_packet(packet(protocol::Exited{other.id, W_EXITCODE(0, SIGINT)}));
  EXPECT_EQ(other.status.get().signal, SIGINT);
  EXPECT_FALSE(state.ending());

  state.on_packet(packet(protocol::Exited{main.id, W_EXITCODE(3, 0)}));
  state.end(Outcome::wall_time);
  state.abandon_processes();
  EXPECT_EQ(state.ending()->outcome, Outcome::exited);
  EXPECT_EQ(state.ending()->status.code, 3);
  EXPECT_EQ(last.status.get().signal, SIGKILL);
  EXPECT_TRUE(fails_with(state.add_process(false, {}), "has ended"));
}

TEST(JailState, AGuestCannotClaimThatNoCodeRan) {
  const std::string failure = packet(protocol::Failed{"do\x1b[2J it", ENOENT});
  JailState early;
  early.on_packet(failure);
  EXPECT_EQ(early.ending()->outcome, Outcome::setup_failed);
  JailState late = ready_jail();
  late.on_packet(failure);
  EXPECT_EQ(late.ending()->outcome, Outcome::jail_failed);
  EXPECT_TRUE(test::contains(late.ending()->error, "No such file"));
  EXPECT_EQ(late.ending()->error.find('\x1b'), std::string::npos);
}

TEST(JailState, APacketOutOfTurnEndsTheJail) {
  for (const std::string& bytes :
       {packet(protocol::Ready{}), packet(protocol::Mounted{}), packet(protocol::Exited{2, 0}),
        packet(protocol::Exited{1, W_STOPCODE(SIGSTOP)}), std::string("junk")}) {
    JailState state = ready_jail();
    ASSERT_EQ(state.add_process(true, {})->id, 1);
    state.on_packet(bytes);
    ASSERT_TRUE(state.ending());
    EXPECT_EQ(state.ending()->outcome, Outcome::jail_failed);
  }
}

TEST(ControlReplies, AreReadOrRefusedWhole) {
  const std::string start = R"({"type": "summary", "bytes_up": 2, "bytes_down": 3, "budget_exhausted": true,
      "refused_omitted": 0, "refused": [{"host": "a", "port": 1, "reason": "r", "count": 4}], "requests": )";
  const auto summary = control::parse_summary(start + "1}");
  ASSERT_TRUE(summary) << summary.error().message;
  EXPECT_EQ(summary->bytes_down, 3);
  EXPECT_EQ(summary->refused.at(0).count, 4);
  for (const char* end : {"-1}", "\"1\"}", "1"})
    EXPECT_TRUE(fails_with(control::parse_summary(start + end), "not understood")) << end;
  EXPECT_TRUE(fails_with(control::parse_attached(start + "1}"), "not understood"));
  EXPECT_TRUE(fails_with(control::parse_attached(R"({"type": "error", "message": "no role"})"),
                         "refused the job: no role"));
}

}  // namespace
}  // namespace sallyport::runner
