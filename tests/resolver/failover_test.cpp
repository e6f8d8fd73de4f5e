#include "resolver/failover.hpp"

#include <gtest/gtest.h>

#include <map>
#include <utility>

namespace sallyport::resolver {
namespace {

struct FakeNameserver : Nameserver {
  void query(const std::string& name, RecordType, std::function<void(Reply)> done) override {
    queries.emplace(name, std::move(done));
  }
  /// The reply's `error` tells the test whose it was.
  void reply(const std::string& name, const std::string& mark, bool failed = false) {
    ASSERT_TRUE(queries.contains(name)) << name;
    Reply made;
    made.error = mark;
    made.failed = failed;
    queries.extract(name).mapped()(made);
  }

  std::map<std::string, std::function<void(Reply)>> queries;
};

class TwoServers : public testing::Test {
 protected:
  using Marks = std::vector<std::string>;

  void ask(const std::string& name) {
    failover.query(name, RecordType::a, [this](const Reply& reply) { marks.push_back(reply.error); });
  }
  void run_timers() {
    for (const auto& work : std::exchange(timers, {})) work();
  }
  void demote_first() {
    ask("start");
    run_timers();
    second->reply("start", "second");
    first->reply("start", "timeout", true);
  }

  std::shared_ptr<FakeNameserver> first = std::make_shared<FakeNameserver>();
  std::shared_ptr<FakeNameserver> second = std::make_shared<FakeNameserver>();
  std::vector<std::function<void()>> timers;
  Failover failover{{first, second}, [this](auto, auto work) { timers.push_back(std::move(work)); }};
  Marks marks;
};

TEST_F(TwoServers, TheSecondIsNotAskedWhileTheFirstAnswers) {
  ask("a");
  first->reply("a", "first");
  run_timers();
  EXPECT_EQ(marks, Marks{"first"});
  EXPECT_TRUE(second->queries.empty());
  EXPECT_TRUE(failover.idle());
}

TEST_F(TwoServers, AFailureMovesOnAtOnceAndCountsOnlyIfAllFail) {
  ask("a");
  first->reply("a", "first", true);
  second->reply("a", "second");
  ask("b");
  first->reply("b", "first failed", true);
  second->reply("b", "second failed", true);
  EXPECT_EQ(marks, (Marks{"second", "second failed"}));
}

TEST_F(TwoServers, ASlowAnswerBeatsTheNextServersFailure) {
  ask("a");
  run_timers();
  second->reply("a", "second", true);
  first->reply("a", "first");
  EXPECT_EQ(marks, Marks{"first"});
}

TEST_F(TwoServers, ASilentServerIsDemotedUntilItAnswersAProbe) {
  demote_first();
  ask("a");
  ask("b");
  EXPECT_TRUE(first->queries.empty());
  second->reply("a", "second");
  second->reply("b", "second");
  EXPECT_EQ(first->queries.size(), 1U);
  EXPECT_FALSE(failover.idle());

  first->reply("a", "probe");
  ask("c");
  first->reply("c", "first");
  EXPECT_EQ(marks, (Marks{"second", "second", "second", "first"}));
}

TEST_F(TwoServers, ADemotedServerIsStillTheFallback) {
  demote_first();
  ask("a");
  run_timers();
  first->reply("a", "first");
  EXPECT_EQ(marks, (Marks{"second", "first"}));
}

TEST_F(TwoServers, OneSlowNameDoesNotDemoteAServerThatAnswersOthers) {
  ask("slow");
  ask("quick");
  first->reply("quick", "first");
  run_timers();
  second->reply("slow", "second");
  ask("next");
  EXPECT_TRUE(first->queries.contains("next"));
}

TEST_F(TwoServers, TheCallbackIsKeptUntilEveryServerIsDone) {
  const auto token = std::make_shared<int>();
  failover.query("a", RecordType::a, [token](const Reply&) {});
  run_timers();
  second->reply("a", "second");
  EXPECT_EQ(token.use_count(), 2);
  first->reply("a", "timeout", true);
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace sallyport::resolver
