// Rates, and each tenant's share of connections, buffers and time.

#include <gtest/gtest.h>

#include <boost/asio/io_context.hpp>
#include <deque>

#include "proxy/egress/connection_share.hpp"
#include "proxy/io/scheduler.hpp"

namespace sallyport::proxy {
namespace {

TEST(Rates, OneSecondsBurstPassesAndThenItRefills) {
  const Counter counter = make_counter();
  const auto passes = [&](std::uint64_t milliseconds) {
    int count = 0;
    while (RateToken().take(counter, 10, after(TimePoint(), milliseconds))) ++count;
    return count;
  };
  EXPECT_EQ(passes(5'000), 10);
  EXPECT_EQ(passes(5'300), 3);
  EXPECT_EQ(passes(60'000), 10);
}

TEST(ConnectionShares, TheLastQuarterIsSplitBetweenRoles) {
  const ConnectionShares shares{400};
  EXPECT_FALSE(shares.reaches_reserve(300));
  EXPECT_TRUE(shares.reaches_reserve(301));
  EXPECT_TRUE(shares.role_may_use_reserve(25, 4));
  EXPECT_FALSE(shares.role_may_use_reserve(26, 4));
  EXPECT_TRUE(shares.role_may_use_reserve(400, 1));
  EXPECT_TRUE(shares.role_may_use_reserve(1, 5000));
  EXPECT_TRUE(shares.job_may_have(100));
  EXPECT_FALSE(shares.job_may_have(101));
  EXPECT_FALSE(shares.unidentified_may_have(27));
}

TEST(LargeBuffers, EachTenantHasItsOwnAndGetsThemBack) {
  const Tenant greedy;
  std::vector<Permit> held;
  while (Permit permit = greedy.take_large_buffer()) held.push_back(std::move(permit));
  EXPECT_EQ(held.size(), Tenant::most_large_buffers);
  EXPECT_TRUE(Tenant().take_large_buffer());
  held.pop_back();
  EXPECT_TRUE(greedy.take_large_buffer());
}

class Scheduling : public testing::Test {
 protected:
  /// Each of its runs takes whole slices, and it asks for the next one itself.
  struct Work final : Scheduler::Runnable {
    Work(Scheduling& owner, char name, int runs) : test(owner), letter(name), left(runs) {
      test.scheduler.assign(*this, name);
    }
    void run() override {
      test.order += letter;
      now += slices * Scheduler::slice;
      if (--left > 0) test.scheduler.dispatch(*this);
    }

    Scheduling& test;
    char letter;
    int left;
    int slices = 1;
  };

  static inline TimePoint now;
  boost::asio::io_context context;
  Scheduler scheduler{context, [] { return now; }};
  std::string order;
};

TEST_F(Scheduling, ATenantWithManyConnectionsGetsNoMoreTurnsThanOneWithOne) {
  std::deque<Work> many;
  while (many.size() < 6) scheduler.post(many.emplace_back(*this, 'a', 1));
  Work one(*this, 'b', 3);
  scheduler.post(one);
  context.run();
  EXPECT_EQ(order, "abababaaa");
}

TEST_F(Scheduling, LongRunsGetNoMoreTimeThanShortOnes) {
  Work slow(*this, 'a', 3);
  slow.slices = 3;
  Work quick(*this, 'b', 7);
  scheduler.post(slow);
  scheduler.post(quick);
  context.run();
  EXPECT_EQ(order, "abbbabbbab");
}

TEST_F(Scheduling, OnlyATenantWithTimeLeftRunsAtOnce) {
  Work first(*this, 'a', 1);
  Work second(*this, 'a', 1);
  Work other(*this, 'b', 1);
  for (Work* work : {&first, &second, &other}) scheduler.dispatch(*work);
  EXPECT_EQ(order, "ab");
  scheduler.forget_idle_tenants();
  context.run();
  EXPECT_EQ(order, "aba");
}

TEST_F(Scheduling, WhatIsDestroyedLeavesTheQueue) {
  Work kept(*this, 'a', 1);
  {
    Work gone(*this, 'b', 1);
    scheduler.post(gone);
    scheduler.post(kept);
  }
  context.run();
  EXPECT_EQ(order, "a");
}

}  // namespace
}  // namespace sallyport::proxy
