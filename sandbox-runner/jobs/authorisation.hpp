#pragma once

#include "sandbox-runner/jobs/job.hpp"

/// Who may ask for what, and who may have the result. These functions touch nothing.
namespace sallyport::runner::jobs {

/// Returns the profile, if `principal` may make this very request.
OrRefusal<const Profile*> authorise(const Service& service, const std::string& principal,
                                    const Request& request);

/// Whether the job's recipient may have its result now.
bool may_receive(const Service& service, const Job& job);

/// The profile's network, with the job's values in its paths.
std::optional<Network> network_for(const Profile& profile, const Job& job);

}  // namespace sallyport::runner::jobs
