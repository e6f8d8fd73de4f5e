#pragma once

#include "sandbox-runner/jail/plan.hpp"
#include "sandbox-runner/jobs/host.hpp"
#include "sandbox-runner/jobs/reasons.hpp"
#include "sandbox-runner/jobs/store.hpp"

/// What each party may learn of a job: its record as one line of JSON, and its result.
namespace sallyport::runner {

/// For the caller. Unless the profile shares it, nothing that the job's code chose is in it but the reason
/// code.
std::string agent_record(const Store& store, const Job& job);

struct Extras {
  bool logs = false;
  bool evidence = false;
};
std::string operator_record(Store& store, const Job& job, Extras extras);

std::string to_json(const Refused& refusal);

/// What a job is about to run on, for its record.
std::string describe_configuration(const Plan& plan, const Profile& profile, const Fingerprint& fingerprint);

struct Delivery {
  std::string bytes;
  std::string sha256;
};

/// The job behind a link, if `principal` is its recipient and may have the result now. Throws Refused.
Job open_link(Store& store, const Service& service, const std::string& principal, const std::string& link);
/// Exactly the bytes that were inspected. Throws Refused.
Delivery deliver(const Store& store, const Job& opened, const std::string& file);

}  // namespace sallyport::runner
