#include "sandbox-runner/jail/plan.hpp"

#include <algorithm>

#include "expect.hpp"
#include "sandbox-runner/jail/blueprint.hpp"

namespace sallyport::runner {
namespace {

using test::fails_with;
using namespace std::string_literals;

std::vector<std::string> variables_of(JailSpec spec, const std::string& certificate = "") {
  spec.command = {"true"};
  return draw_blueprint(*Plan::make(std::move(spec)), certificate, false).job.environment;
}

bool has(const std::vector<std::string>& variables, std::string_view prefix) {
  return std::ranges::any_of(variables, [&](const std::string& each) { return each.starts_with(prefix); });
}

TEST(Plan, RefusesWhatExecWouldCutShort) {
  EXPECT_TRUE(fails_with(Plan::make({}), "no command"));
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a\0b"s}}), "NUL"));
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .environment = {{"A=B", ""}}}), "variable"));
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .inputs = {{"x", "/usr\0/y"s}}}), "NUL"));
  EXPECT_TRUE(fails_with(Plan::make({.id = "a b", .command = {"a"}}), "id"));
}

TEST(Plan, RefusesLimitsThatTheKernelReadsAsNone) {
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .limits = {.disk = 0}}), "--disk "));
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .limits = {.disk_inodes = 0}}), "--disk-inodes"));
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .limits = {.cpus = -1}}), "--cpus"));
  EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .limits = {.memory = UINT64_MAX}}), "--memory"));
}

TEST(Plan, AShareCannotCoverTheJailsOwnFolders) {
  for (const char* target : {"/", "/home", "/tmp/", "/etc", "/x/../outputs/y", "//proc/1", "/home/job/a"}) {
    EXPECT_TRUE(fails_with(Plan::make({.command = {"a"}, .shares = {{"/usr/share", target}}}), "has its own"))
        << target;
  }
}

TEST(Plan, InputsBecomeSharesAndParentsComeFirst) {
  const auto plan = Plan::make({.command = {"a"},
                                .inputs = {{"in", "/usr/share/../bin"}},
                                .shares = {{"/usr/bin", "/a/b"}, {"/usr/share", "/a/."}}});
  ASSERT_TRUE(plan) << plan.error().message;
  std::string shares;
  for (const Share& share : (*plan)->shares) shares += share.source + ">" + share.target + " ";
  EXPECT_EQ(shares, "/usr/share>/a /usr/bin>/a/b /usr/bin>/inputs/in ");
}

TEST(Blueprint, ProxyAndTrustVariablesAreSetOnlyWhenTheyApply) {
  const JailSpec online{.network = Network{PrivateProxy{.allow = {"a.example"}}}};
  EXPECT_FALSE(has(variables_of({}), "HTTP_PROXY="));
  EXPECT_TRUE(has(variables_of(online), "HTTP_PROXY=http://127.0.0.1:4750"));
  EXPECT_FALSE(has(variables_of(online), "SSL_CERT_FILE="));
  EXPECT_TRUE(has(variables_of(online, "PEM"), "SSL_CERT_FILE="));
}

TEST(Blueprint, ThreadPoolsFitTheProcessLimit) {
  EXPECT_TRUE(has(variables_of({.limits = {.cpus = 64, .processes = 4}}), "OPENBLAS_NUM_THREADS=1"));
  EXPECT_TRUE(has(variables_of({.limits = {.cpus = 2.5}}), "OPENBLAS_NUM_THREADS=3"));
  EXPECT_TRUE(has(variables_of({.environment = {{"OMP_NUM_THREADS", "9"}}}), "OMP_NUM_THREADS=9"));
}

TEST(Wire, ACutOrInflatedMessageIsRefused) {
  const std::string bytes = wire::encode(wire::Job{{"sh", "-c"}, {"A=b"}, {{1, 2, 3, "--flag"}}});
  EXPECT_EQ(wire::decode<wire::Job>(bytes)->limits.at(0).flag, "--flag");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(wire::decode<wire::Job>(bytes.substr(0, size))) << size;
  }
  EXPECT_FALSE(wire::decode<wire::Job>(std::string(64, '\xff')));
}

}  // namespace
}  // namespace sallyport::runner
