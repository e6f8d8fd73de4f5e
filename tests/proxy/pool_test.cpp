#include "proxy/upstream/pool.hpp"

#include <gtest/gtest.h>

#include <boost/asio/io_context.hpp>
#include <deque>

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;

class Pooling : public testing::Test, public Wakeable {
 protected:
  void wake() override {}

  static base::Endpoint endpoint(std::uint32_t address) { return {base::IpAddress::v4(address), 80}; }

  void put(const Pool::Key& under, std::uint32_t address = 1, std::chrono::seconds time = 0s) {
    int ends[2];
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    origins.emplace_back(ends[1]);
    Connection connection(std::make_unique<Socket>(context, base::Fd(ends[0]), *this));
    pool.put(under,
             std::make_unique<OriginConnection>(
                 OriginConnection{std::move(connection), endpoint(address).address}),
             TimePoint(time));
  }

  bool take(const Pool::Key& under, std::uint32_t address = 1) {
    const base::Endpoint judged[] = {endpoint(address)};
    return std::holds_alternative<OwnConnection>(pool.take(under, judged, true, *this, TimePoint()));
  }

  boost::asio::io_context context;
  Pool pool{3};
  std::deque<base::Fd> origins;
  const Pool::Key key{.role = 1, .job = 2, .owner = 0, .host = "a.example", .port = 80, .tls = false};
};

TEST_F(Pooling, AConnectionServesOnlyItsOwnKeyAndAJudgedAddress) {
  put(key);
  std::vector<Pool::Key> others(6, key);
  others[0].role = 9;
  others[1].job = no_tenant;
  others[2].owner = 9;
  others[3].host = "b.example";
  others[4].port = 81;
  others[5].tls = true;
  for (const Pool::Key& other : others) EXPECT_FALSE(take(other));
  EXPECT_FALSE(take(key, 2));
  EXPECT_TRUE(take(key));
  EXPECT_FALSE(take(key));
}

TEST_F(Pooling, TheOldestMakesRoomOrExpires) {
  for (std::uint32_t number = 1; number <= 4; ++number) put(key, number, 10s * number);
  EXPECT_FALSE(take(key, 1));
  pool.drop_expired(TimePoint(21s + Pool::idle_time));
  EXPECT_FALSE(take(key, 2));
  EXPECT_TRUE(take(key, 3));
}

TEST_F(Pooling, AJobsConnectionsGoWithIt) {
  Pool::Key of_no_job = key;
  of_no_job.job = no_tenant;
  put(key);
  put(of_no_job);
  pool.drop_job(key.job);
  EXPECT_FALSE(take(key));
  EXPECT_TRUE(take(of_no_job));
}

TEST_F(Pooling, AConnectionWhoseOriginClosesOrSpeaksIsDropped) {
  for (std::uint32_t number = 1; number <= 3; ++number) put(key, number);
  origins[0].reset();
  ASSERT_EQ(::write(origins[1].get(), "x", 1), 1);
  context.poll();
  EXPECT_EQ(pool.size(), 1U);
  EXPECT_TRUE(take(key, 3));
}

}  // namespace
}  // namespace sallyport::proxy
