#pragma once

#include "sandbox-runner/jail/jailer.hpp"
#include "sandbox-runner/release/page.hpp"

namespace sallyport::runner::jobs {

/// The checks on one job's inputs and result. Whatever parses either does so in an offline jail of its own.
class Inspection {
 public:
  Inspection(const Jailer& jailer, const Profile& profile, const Job& job, const Cancellation& cancellation)
      : jailer_(jailer), profile_(profile), job_(job), cancellation_(cancellation) {}

  /// Rewrites the declared tables as plain CSV. Returns the file behind each /inputs/NAME.
  OrRejection<std::map<std::string, std::string>> prepare_inputs(const std::string& given_folder);
  /// Copies a dead job's /outputs into quarantine, and takes their digests.
  base::Status collect(const base::Fd& outputs, const std::string& quarantine_folder);
  /// Returns the reviewer's page if the quarantine passes every check.
  OrRejection<std::string> judge() const;

  /// What the verdict holds for.
  const Digests& digests() const { return digests_; }

 private:
  struct InspectorRun {
    std::string answer;
    base::Fd outputs;
  };

  JailSpec offline_jail(std::vector<std::string> command, base::Duration time) const;
  base::Result<InspectorRun> run_inspector(const char* task) const;
  OrRejection<> check_names() const;
  OrRejection<std::vector<Table>> parse() const;
  OrRejection<> run_checker(const Checker& checker, const std::string& role, Reason refused,
                            Reason failed) const;
  OrRejection<> check_unchanged() const;

  const Jailer& jailer_;
  const Profile& profile_;
  const Job& job_;
  const Cancellation& cancellation_;
  std::map<std::string, std::string> inputs_;
  std::string quarantine_;
  Collection collection_;
  Digests digests_;
};

}  // namespace sallyport::runner::jobs
