#include "resolver/resolver.hpp"

#include <gtest/gtest.h>

#include <map>

namespace sallyport::resolver {
namespace {

using namespace std::chrono_literals;
using Type = Channel::Type;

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
  void ask(const std::string& name) {
    resolver.resolve(name, [this](const AnswerPtr& answer) { answers.push_back(answer); });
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
                    {.hosts_file = "/dev/null", .cache_size = 2, .max_pending = 3}};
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

}  // namespace
}  // namespace sallyport::resolver
