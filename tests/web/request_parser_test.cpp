#include "web/request_parser.hpp"

#include <gtest/gtest.h>

namespace sallyport::web {
namespace {

using Progress = RequestParser::Progress;

const std::string post = "POST /a?b HTTP/1.1\r\nHost: x\r\n";
const std::string chunked = post + "Transfer-Encoding: Chunked\r\n\r\n";

struct Parsed {
  Progress progress = Progress::need_more;
  RequestHead head;
  std::string body;
  std::string rest;
};

/// Gives the parser `step` bytes at a time.
Parsed parse(std::string_view text, std::size_t step) {
  RequestParser parser;
  Parsed parsed;
  bool in_body = false;
  while (!text.empty() && parsed.progress == Progress::need_more) {
    parsed.rest += text.substr(0, step);
    text.remove_prefix(std::min(step, text.size()));
    if (!in_body) parsed.progress = parser.parse_head(parsed.rest);
    if (parsed.progress == Progress::done) in_body = true;
    if (in_body) parsed.progress = parser.parse_body(parsed.rest, parsed.body);
  }
  parsed.head = parser.head();
  parsed.rest += text;
  return parsed;
}

TEST(RequestParser, ReadsTheSameBodyHoweverItArrives) {
  for (const std::string& text : {"\r\n" + post + "Content-Length: 5\r\n\r\nhelloNEXT",
                                  chunked + "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nHost: trailer\r\n\r\nNEXT"}) {
    for (const std::size_t step : {1, 7, 1000}) {
      const Parsed parsed = parse(text, step);
      ASSERT_EQ(parsed.progress, Progress::done) << text << step;
      EXPECT_EQ(parsed.body, "hello");
      EXPECT_EQ(parsed.rest, "NEXT");
      EXPECT_EQ(parsed.head.path(), "/a");
      EXPECT_EQ(parsed.head.field("host"), "x");
      EXPECT_EQ(parsed.head.count("HOST"), 1U);
    }
  }
}

TEST(RequestParser, SetsNothingAsideForAnAnnouncedLength) {
  const Parsed parsed = parse(post + "Content-Length: 999999999999999\r\n\r\nabc", 1000);
  EXPECT_EQ(parsed.progress, Progress::need_more);
  EXPECT_EQ(parsed.body, "abc");
}

TEST(RequestParser, RefusesWhatIsAmbiguousOrUnbounded) {
  std::string many_fields;
  std::string many_extensions;
  for (int i = 0; i < 3000; ++i) {
    many_fields += "A: bcdefg\r\n";
    many_extensions += "1;abcdefgh\r\nx\r\n";
  }
  const std::string huge(70'000, 'x');
  const std::vector<std::string> cases{
      post + "Transfer-Encoding: chunked, gzip\r\n\r\n",
      post + "Transfer-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx",
      post + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\nx",
      post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx",
      post + "Host: y\r\n\r\n",
      post + "Authorization: a\r\nauthorization: b\r\n\r\n",
      post + "A: b\r\n folded\r\n\r\n",
      post + "A: " + huge + "\r\n\r\n",
      post + many_fields + "\r\n",
      std::string("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
      chunked + "1;a=\"\n\"\r\nx\r\n0\r\n\r\n",
      chunked + "1;" + huge,
      chunked + many_extensions,
      chunked + "0\r\nA: " + huge + "\r\n\r\n",
  };
  for (const std::string& text : cases) {
    for (const std::size_t step : {100, 100'000})
      EXPECT_EQ(parse(text, step).progress, Progress::malformed) << text.substr(0, 100);
  }
}

}  // namespace
}  // namespace sallyport::web
