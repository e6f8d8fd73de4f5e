#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/ip.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "expect.hpp"

namespace sallyport::base {
namespace {

using namespace std::chrono_literals;
using test::fails_with;

TEST(Units, SizesAreDecimalOrBinaryAsSpelled) {
  EXPECT_EQ(*parse_size("2MB"), 2'000'000U);
  EXPECT_EQ(*parse_size("16KiB"), 16'384U);
  EXPECT_EQ(*parse_size("1.5 gb"), 1'500'000'000U);
  EXPECT_EQ(*parse_size("0"), 0U);
  for (const char* bad :
       {"", "MB", "2M", "-1", "1,5MB", "1e3", "1.2.3MB", "99999999999TB", "2MB 1", "0.1B"}) {
    EXPECT_TRUE(fails_with(parse_size(bad), "is not a size")) << bad;
  }
  EXPECT_EQ(format_size(16'384), "16KiB");
  EXPECT_EQ(format_size(100'000'000), "100MB");
}

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(*parse_duration("1h30m"), 90min);
  EXPECT_EQ(*parse_duration("0.25s"), 250ms);
  EXPECT_EQ(*parse_duration("0"), 0ms);
  for (const char* bad : {"", "30", "s", "-1s", "5x", "99999d", "1h 30"}) {
    EXPECT_TRUE(fails_with(parse_duration(bad), "is not a duration")) << bad;
  }
  EXPECT_EQ(format_duration(90min), "90m");
}

TEST(Time, OnlyIsoDatesAreRead) {
  EXPECT_EQ(format_date(*parse_date("2028-02-29")), "2028-02-29");
  for (const char* bad : {"2027-02-29", "01/02/2027", "2027-6-30", "2027-13-01", "abcd-01-01"}) {
    EXPECT_TRUE(fails_with(parse_date(bad), "is not a date")) << bad;
  }
  EXPECT_EQ(format_time(*parse_date("2027-06-03") + 4h + 5min + 6s + 7ms), "2027-06-03T04:05:06.007Z");
}

TEST(Ip, RangesHoldExactlyTheirAddresses) {
  const IpRange range = *IpRange::parse("172.16.0.0/12");
  EXPECT_TRUE(range.contains(*IpAddress::parse("172.31.255.255")));
  EXPECT_FALSE(range.contains(*IpAddress::parse("172.32.0.0")));
  EXPECT_FALSE(IpRange::parse("::/0")->contains(*IpAddress::parse("1.2.3.4")));
  EXPECT_EQ(IpRange::parse("::ffff:10.0.0.0/104")->to_string(), "10.0.0.0/8");
  EXPECT_TRUE(fails_with(IpRange::parse("10.1.2.3/8"), "write 10.0.0.0/8"));
  EXPECT_TRUE(fails_with(IpRange::parse("10.0.0.0/33"), "from 0 to 32"));
  EXPECT_TRUE(fails_with(IpRange::parse("010.0.0.0/8"), "not an address"));
}

TEST(Ip, EndpointsSurviveTheSocketForm) {
  for (const char* text : {"127.0.0.1:80", "[2001:db8::1]:65535"}) {
    sockaddr_storage storage{};
    Endpoint::parse(text)->to_sockaddr(storage);
    EXPECT_EQ(Endpoint::from_sockaddr(reinterpret_cast<sockaddr*>(&storage))->to_string(), text);
  }
  EXPECT_EQ(Endpoint::parse("::1", 53)->to_string(), "[::1]:53");
  for (const char* bad : {"127.0.0.1", "::1:80", "[1.2.3.4]:80", "1.2.3.4:65536", "host:80"}) {
    EXPECT_FALSE(Endpoint::parse(bad)) << bad;
  }
}

TEST(Text, HostileTextStaysText) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff \xc3\xa9 \xc2\x9b"), "a\\x1b[2J\\x0a\\xff \xc3\xa9 \\xc2\\x9b");
  EXPECT_EQ(to_valid_utf8("\xc3\xa9\xc3"), "\xc3\xa9\xef\xbf\xbd");
  for (const std::string_view bad : {"\xed\xa0\x80", "\xc0\xaf", "\xf4\x90\x80\x80"}) {
    EXPECT_EQ(to_valid_utf8(bad).size(), bad.size() * 3);
  }
}

TEST(Crypto, MatchesPublishedVectors) {
  EXPECT_EQ(sha256_hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(to_base64("fooba"), "Zm9vYmE=");
  EXPECT_EQ(from_base64("Zm9vYg=="), "foob");
  EXPECT_EQ(from_base64("Zm9v!g=="), std::nullopt);
}

TEST(File, EndlessInputIsRefused) {
  EXPECT_TRUE(fails_with(read_file("/dev/zero", 1024), "larger than the limit of 1KiB"));
  EXPECT_TRUE(fails_with(read_file("/nonexistent", 1024), "No such file"));
}

}  // namespace
}  // namespace sallyport::base
