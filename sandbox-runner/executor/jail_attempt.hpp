#pragma once

#include "sandbox-runner/executor/jail_executor.hpp"
#include "sandbox-runner/release/inspection.hpp"

namespace sallyport::runner::jobs {

class JailAttempt : public Attempt {
 public:
  JailAttempt(JailExecutor& executor, const Service& service, const Job& job,
              const Cancellation& cancellation)
      : executor_(executor),
        service_(service),
        profile_(service.profiles.at(job.request.profile)),
        job_(job),
        cancellation_(cancellation),
        inspection_(executor.jailer(), profile_, job, cancellation) {}

  OrRejection<Setup> prepare(const std::string& given_folder) override;
  OrRejection<Execution> execute() override;
  base::Result<Verdict> inspect(const std::string& quarantine_folder) override;

 private:
  OrRejection<JailSpec> guest_with_code() const;
  OrRejection<> check_ending(const Report& report) const;
  Rejection explain_missing_package() const;

  JailExecutor& executor_;
  const Service& service_;
  const Profile& profile_;
  const Job& job_;
  const Cancellation& cancellation_;
  Inspection inspection_;
  std::string code_file_;
  std::optional<Plan> plan_;
  base::Fd outputs_;
};

}  // namespace sallyport::runner::jobs
