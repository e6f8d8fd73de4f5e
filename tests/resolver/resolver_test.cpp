#include "resolver/resolver.hpp"

#include <gtest/gtest.h>

#include <map>

#include "resolver/resolv_conf.hpp"

namespace sallyport::resolver {
namespace {

using namespace std::chrono_literals;
using Type = RecordType;

/// Answers and time pass only when the test says so.
struct FakeChannel : Channel {
  void post(std::function<void()> work) override { work(); }
  void query(const std::string& name, Type type, std::function<void(Reply)> done) override {
    queries.emplace(std::pair(name, type), std::move(done));
  }
  void after(std::chrono::milliseconds delay, std::function<void()> work) override {
    timers.emplace(delay, std::move(work));
  }

  std::multimap<std::pair<std::string, Type>, std::function<void(Reply)>> queries;
  std::multimap<std::chrono::milliseconds, std::function<void()>> timers;
};

class Lookups : public testing::Test {
 protected:
  void ask(const std::string& name, std::uint64_t tenant = 0) {
    resolver.resolve(name, tenant, [this](const AnswerPtr& answer) { answers.push_back(answer); });
  }
  void reply(const std::string& name, Type type, std::chrono::seconds ttl = 60s) {
    Reply made;
    made.addresses = {base::IpAddress::v4(type == Type::a ? 1 : 2)};
    made.ttl = ttl;
    channel->queries.extract(std::pair(name, type)).mapped()(made);
  }
  void pass(std::chrono::milliseconds time) {
    while (!channel->timers.empty() && channel->timers.begin()->first <= time)
      channel->timers.extract(channel->timers.begin()).mapped()();
  }
  AnswerPtr cached(const std::string& name, std::chrono::seconds later) {
    return resolver.cached(name, std::chrono::steady_clock::now() + later);
  }

  FakeChannel* channel = new FakeChannel;
  Resolver resolver{std::unique_ptr<Channel>(channel),
                    {.hosts_file = "/dev/null", .cache_size = 2, .max_pending = 6}};
  std::vector<AnswerPtr> answers;
};

TEST_F(Lookups, AskersShareOnePairOfQueriesAndTheShorterTtlHolds) {
  ask("a.example");
  ask("a.example");
  EXPECT_EQ(channel->queries.size(), 2U);
  reply("a.example", Type::a, 100s);
  reply("a.example", Type::aaaa, 50s);
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_EQ(answers[1]->addresses.size(), 2U);
  EXPECT_TRUE(cached("a.example", 10s));
  EXPECT_FALSE(cached("a.example", 51s));
}

TEST_F(Lookups, ASilentAaaaDelaysOnlyBrieflyAndALateOneCompletesTheCache) {
  ask("a.example");
  reply("a.example", Type::a);
  pass(100ms);
  ASSERT_EQ(answers.size(), 1U);
  reply("a.example", Type::aaaa);
  EXPECT_EQ(answers.size(), 1U);
  EXPECT_EQ(cached("a.example", 0s)->addresses.size(), 2U);
}

TEST_F(Lookups, SilenceEndsAtTheDeadlineAndIsNotCached) {
  ask("a.example");
  pass(5s);
  ASSERT_EQ(answers.size(), 1U);
  EXPECT_TRUE(answers[0]->addresses.empty());
  EXPECT_FALSE(cached("a.example", 0s));
}

TEST_F(Lookups, PendingQueriesAndTheCacheAreBounded) {
  for (const char* name : {"a", "b", "c", "d"}) ask(name);
  ASSERT_EQ(answers.size(), 1U);
  EXPECT_TRUE(answers[0]->overloaded);
  for (const char* name : {"a", "b", "c"}) {
    reply(name, Type::a);
    reply(name, Type::aaaa);
  }
  EXPECT_EQ(resolver.cache_entries(), 2U);
  EXPECT_FALSE(cached("a", 0s));
}

TEST_F(Lookups, EachFloodLeavesRoomForAnotherTenant) {
  const auto started_by = [&](std::uint64_t tenant) {
    const std::size_t before = channel->queries.size();
    for (int i = 0; i < 10; ++i) ask(std::to_string(tenant) + "-" + std::to_string(i), tenant);
    return (channel->queries.size() - before) / 2;
  };
  EXPECT_EQ(started_by(1), 3U);
  EXPECT_EQ(started_by(2), 2U);
  EXPECT_EQ(started_by(1), 0U);
  EXPECT_EQ(started_by(3), 1U);
  EXPECT_EQ(started_by(4), 0U);
}

TEST_F(Lookups, ATenantOverItsShareStillGetsWhatNeedsNoQuery) {
  for (const char* name : {"a", "b", "c", "a", "localhost"}) ask(name);
  reply("a", Type::a);
  pass(100ms);
  ask("a");
  ASSERT_EQ(answers.size(), 4U);
  for (const AnswerPtr& answer : answers) EXPECT_FALSE(answer->addresses.empty());
}

TEST_F(Lookups, ALookUpStaysChargedUntilItsQueriesEnd) {
  for (const char* name : {"a", "b", "c"}) ask(name);
  pass(5s);
  reply("a", Type::a);
  ask("d");
  ASSERT_EQ(answers.size(), 4U);
  EXPECT_TRUE(answers.back()->overloaded);
  reply("a", Type::aaaa);
  ask("d");
  EXPECT_EQ(channel->queries.count({"d", Type::a}), 1U);
}

TEST(ResolvConf, ListsTheServersInOrder) {
  using Servers = std::vector<std::string>;
  EXPECT_EQ(nameservers_in("# nameserver 10.0.0.9\nsearch corp.example\nnameserver 10.0.0.1 # first\r\n"
                           "nameserver\tfd00::53\nnameserver dns.example\nnameserver fe80::1%eth0\n"
                           "nameserver 10.0.0.2:5353\nnameserver 10.0.0.1\nnameserver 10.0.0.3;last"),
            (Servers{"10.0.0.1:53", "[fd00::53]:53", "[fe80::1]:53%eth0", "10.0.0.2:5353", "10.0.0.3:53"}));
  EXPECT_EQ(nameservers_in("options ndots:5\nnameserver\n"), Servers{});
}

}  // namespace
}  // namespace sallyport::resolver
