#include "expect.hpp"
#include "sandbox-runner/jail/identity.hpp"
#include "sandbox-runner/jail/monitor.hpp"
#include "sandbox-runner/quota/cgroup.hpp"

namespace sallyport::runner {
namespace {

base::Result<CgroupPaths> locate(std::string_view membership, std::string_view mountinfo) {
  return CgroupPaths::locate(membership, parse_mounts(mountinfo));
}

constexpr std::string_view hybrid_mounts =
    "30 24 0:26 / /cg/unified rw shared:4 - cgroup2 cgroup2 rw\n"
    "31 24 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 24 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 24 0:29 /box /cg/my\\040memory rw - cgroup cgroup rw,memory\n"
    "34 24 0:30 / /cg/pids rw - cgroup cgroup rw,pids\n";

TEST(CgroupPaths, FindsNestedAndJointV1Hierarchies) {
  const auto paths =
      locate("5:cpuset:/no\n4:memory:/box/a:b\n3:cpu,cpuacct:/c\n2:pids:/\n0::/d\n", hybrid_mounts);
  ASSERT_TRUE(paths) << paths.error().message;
  EXPECT_FALSE(paths->v2);
  EXPECT_EQ(paths->folders, (std::array<std::string, 4>{"/cg/my memory/a:b", "/cg/pids", "/cg/cpu,cpuacct/c",
                                                        "/cg/cpu,cpuacct/c"}));
}

TEST(CgroupPaths, FindsV2) {
  const auto paths = locate("0::/user.slice/a.scope\n", "30 24 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  ASSERT_TRUE(paths) << paths.error().message;
  EXPECT_TRUE(paths->v2);
  EXPECT_EQ(paths->folders[0], "/cg/user.slice/a.scope");
}

TEST(CgroupPaths, NamesAMissingController) {
  EXPECT_TRUE(test::fails_with(locate("4:memory:/box\n3:cpu,cpuacct:/\n", hybrid_mounts), "the pids cgroup"));
}

TEST(SpareIds, AvoidRootAndAccounts) {
  EXPECT_EQ(spare_ids("         0          0 4294967295\n"), (IdRange{0x7000'0000, 1 << 24}));
  EXPECT_EQ(spare_ids("0 1000 1\n1 100000 65536\n"), (IdRange{32769, 16384}));
  EXPECT_EQ(spare_ids("0 1000 1\n"), std::nullopt);
}

TEST(Monitor, SleepsUntilALimitCouldBePassed) {
  using namespace std::chrono_literals;
  const Limits limits{.cpus = 2, .cpu_time = 10s, .wall_time = 60s};
  EXPECT_EQ(time_to_next_limit(limits, {}), 4900ms);
  EXPECT_EQ(time_to_next_limit(limits, {.wall_time = 59'995ms}), 5ms);
  EXPECT_EQ(time_to_next_limit(limits, {.cpu_time = 9999ms}), 20ms);
  EXPECT_EQ(time_to_next_limit({.cpus = 0.01, .cpu_time = 8760h, .wall_time = 8760h}, {}), 24h);
}

}  // namespace
}  // namespace sallyport::runner
