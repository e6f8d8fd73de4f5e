#pragma once

#include "sandbox-runner/jail/jailer.hpp"
#include "sandbox-runner/jobs/job.hpp"
#include "sandbox-runner/release/page.hpp"
#include "sandbox-runner/service/service_file.hpp"

namespace boost::json {
class value;
}

namespace sallyport::runner {

/// The checks on one job's inputs and result. Whatever parses either does so in an offline jail of its own.
/// Functions throw Stop for what does not pass, and a Failure when the disk fails.
class Inspection {
 public:
  Inspection(const Jailer& jailer, const Profile& profile, const Job& job, JobFolder folder,
             const Cancellation& cancellation)
      : jailer_(jailer),
        profile_(profile),
        job_(job),
        folder_(std::move(folder)),
        cancellation_(cancellation) {}

  /// Rewrites the declared tables as plain CSV. Returns the file behind each /inputs/NAME.
  std::map<std::string, std::string> prepare_inputs();
  /// Copies a dead job's /outputs into quarantine, and takes their digests.
  void collect(base::Fd outputs);
  /// Judges the quarantine. If it returns, every check passed and the reviewer's page is beside the files.
  void judge();

  /// What the verdict holds for.
  const Digests& digests() const { return digests_; }

 private:
  JailSpec offline_jail(std::vector<std::string> command, base::Duration time) const;
  boost::json::value run_inspector(const char* task, base::Fd* outputs) const;
  void check_names() const;
  std::vector<Table> parse() const;
  void run_checker(const Checker& checker, const std::string& role) const;
  void check_unchanged() const;

  const Jailer& jailer_;
  const Profile& profile_;
  const Job& job_;
  const JobFolder folder_;
  const Cancellation& cancellation_;
  std::map<std::string, std::string> inputs_;
  Collection collection_;
  Digests digests_;
};

/// One digest for a set of files: the SHA-256 of what `sha256sum` prints for them, in order.
std::string digest_of(const Digests& files);

}  // namespace sallyport::runner
