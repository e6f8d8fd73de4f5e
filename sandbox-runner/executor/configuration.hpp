#pragma once

#include "sandbox-runner/executor/qualification.hpp"

namespace sallyport::runner::jobs {

/// What a job is about to run on, as JSON for its record.
std::string describe_configuration(const Plan& plan, const Profile& profile, const Fingerprint& fingerprint);

}  // namespace sallyport::runner::jobs
