// Two sessions joined by nothing but strings.

#include <gtest/gtest.h>

#include "proxy/http2/session.hpp"

namespace sallyport::proxy::http2 {
namespace {

using Input = http::Stream::Input;
using StreamPtr = std::shared_ptr<Stream>;

class Http2 : public testing::Test, public Wakeable {
 protected:
  void wake() override {}

  static bool carry(Session& from, Session& to) {
    std::string frames;
    from.send(frames);
    for (std::string_view rest = frames; !rest.empty() || to.paused();) rest.remove_prefix(to.receive(rest));
    return !frames.empty();
  }

  void settle() {
    for (bool moved = true; moved;) {
      moved = carry(client, server);
      moved |= carry(server, client);
    }
  }

  /// The two ends of a new stream whose request has not ended.
  std::pair<StreamPtr, StreamPtr> open(http::FieldList fields = {}) {
    const StreamPtr asking = client.open();
    asking->send_request({"POST", "a.example", "/a", std::move(fields), {http::Framing::chunked}});
    asking->flush();
    settle();
    return {asking, server.accept()};
  }

  static std::size_t take_all(Stream& stream) {
    std::size_t total = 0;
    for (std::string_view piece = stream.take_content(); !piece.empty(); piece = stream.take_content())
      total += piece.size();
    return total;
  }

  Session client{Session::Side::client, *this};
  Session server{Session::Side::server, *this};
};

TEST_F(Http2, ARequestIsSpeltAsOneHttp1Head) {
  http::FieldList fields;
  fields.add("Cookie", "a=1");
  fields.add("Host", "a.example");
  fields.add("Cookie", "b=2");
  const auto head = open(std::move(fields)).second->take_head();
  EXPECT_EQ(head->fields.as_request(head->has_body),
            "POST /a HTTP/1.1\r\nhost: a.example\r\ncookie: a=1; b=2\r\nTransfer-Encoding: chunked\r\n\r\n");
}

TEST(ReceivedHead, AFieldCannotStartAnotherLine) {
  EXPECT_FALSE(ReceivedHead().add(":path", "/ HTTP/1.1\r\nHost: b"));
  EXPECT_FALSE(ReceivedHead().add("a\nb", "c"));
}

TEST_F(Http2, AHeadPastTheLimitIsReadButNotKept) {
  http::FieldList fields;
  for (int count = 0; count < 70; ++count) fields.add_copy("a", std::string(1000, 'x'));
  EXPECT_TRUE(open(std::move(fields)).second->take_head()->fields.too_large());
  EXPECT_FALSE(open().second->take_head()->fields.too_large());
}

TEST_F(Http2, AStreamThatIsNotReadStopsItsSenderAndNoOther) {
  const auto [stalled, unread] = open();
  const auto [flowing, read] = open();
  for (const StreamPtr& sender : {stalled, flowing}) {
    sender->send_content(std::string(3 * small_window, 'x'));
    sender->flush();
  }
  std::size_t total = 0;
  for (int round = 0; round < 10; ++round) {
    settle();
    total += take_all(*read);
  }
  EXPECT_EQ(total, 3U * small_window);
  EXPECT_FALSE(stalled->flushed());
  EXPECT_EQ(take_all(*unread), std::size_t{small_window});
}

TEST_F(Http2, NothingLeavesBeforeAFlushSoAResponseCanBeTakenBack) {
  const auto [asking, answering] = open();
  answering->send_response({.status = 200});
  answering->send_content("unchecked");
  settle();
  EXPECT_FALSE(asking->take_head());
  ASSERT_TRUE(answering->retract_response());

  answering->send_response({.status = 403});
  http::FieldList trailers;
  trailers.add("Sum", "1");
  answering->send_end(trailers, true);
  answering->flush();
  settle();
  EXPECT_FALSE(answering->retract_response());
  EXPECT_TRUE(asking->take_head()->fields.as_response(false).starts_with("HTTP/1.1 403 Forbidden\r\n"));
  EXPECT_EQ(std::tuple(take_all(*asking), asking->input(), asking->trailers()),
            std::tuple(0U, Input::complete, "sum: 1\r\n"));
}

TEST_F(Http2, ACutBodyNeverLooksComplete) {
  const auto [asking, answering] = open();
  answering->send_response({.status = 200});
  answering->send_content("part");
  answering->flush();
  settle();
  answering->release(NGHTTP2_INTERNAL_ERROR);
  settle();
  EXPECT_EQ(take_all(*asking), 4U);
  EXPECT_EQ(asking->input(), Input::cut_short);
}

TEST_F(Http2, StreamsAreBoundedAndAResetFreesOne) {
  std::vector<std::pair<StreamPtr, StreamPtr>> streams;
  while (client.can_open()) streams.push_back(open());
  EXPECT_EQ(streams.size(), max_streams);
  streams[0].first->release(NGHTTP2_CANCEL);
  settle();
  EXPECT_EQ(streams[0].second->reset_code(), NGHTTP2_CANCEL);
  EXPECT_TRUE(client.can_open());
}

TEST_F(Http2, AFloodOfResetsEndsTheConnection) {
  std::int64_t resets = 0;
  for (; client.can_open() && resets < 10 * reset_burst; ++resets) {
    open().first->release(NGHTTP2_CANCEL);
    settle();
  }
  EXPECT_GT(resets, reset_burst);
  EXPECT_TRUE(server.is_over());
}

}  // namespace
}  // namespace sallyport::proxy::http2
