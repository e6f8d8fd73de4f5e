#pragma once

#include "sandbox-runner/jobs/job.hpp"
#include "sandbox-runner/jobs/reasons.hpp"
#include "sandbox-runner/service/service_file.hpp"

/// Who may ask for what. These functions touch nothing, and throw Refused.
namespace sallyport::runner {

Request parse_request(std::string_view text);

/// The same for requests that differ only in how their JSON is laid out.
std::string digest_of(const Request& request);

/// Returns the profile, if `principal` may make this very request.
const Profile& authorise(const Service& service, const std::string& principal, const Request& request);

/// Whether the job's recipient may have its result now.
bool may_receive(const Service& service, const Job& job);

/// The profile's network, with the job's values in its paths.
std::optional<Network> network_for(const Profile& profile, const Job& job);

}  // namespace sallyport::runner
