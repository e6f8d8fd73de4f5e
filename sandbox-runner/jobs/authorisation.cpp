#include "sandbox-runner/jobs/authorisation.hpp"

#include "base/result_macros.hpp"
#include "base/text.hpp"

namespace sallyport::runner::jobs {
namespace {

using base::quote;

OrRefusal<> check_input(const Service& service, const Principal& caller, const Profile& profile,
                        const Request& request, const std::string& id) {
  // One answer for all three, so that nobody learns which ids exist.
  const auto found = service.inputs.find(id);
  if (found == service.inputs.end() || found->second.tenant != caller.tenant ||
      !found->second.readers.contains(caller.name)) {
    return Refusal(RefusalCode::input_not_available, "there is no input " + quote(id) + " that you may read");
  }
  const Input& input = found->second;
  const std::string what =
      "the input " + quote(id) + " is " + std::string(runner::name_of(input.classification));
  if (profile.classification < input.classification) {
    return Refusal(
        RefusalCode::classification_too_low,
        what + ", but " + profile.name + " is " + std::string(runner::name_of(profile.classification)));
  }
  if (profile.network && input.classification != Classification::open &&
      !input.network_roles.contains(profile.network->role)) {
    return Refusal(RefusalCode::network_not_allowed, what + ", and " + profile.name + " has a network");
  }
  if (!input.recipients.contains(request.recipient)) {
    return Refusal(RefusalCode::recipient_not_allowed,
                   "the input " + quote(id) + " may not go to " + quote(request.recipient));
  }
  return {};
}

}  // namespace

OrRefusal<const Profile*> authorise(const Service& service, const std::string& principal,
                                    const Request& request) {
  const Principal* caller = service.principal(principal);
  if (caller == nullptr)
    return Refusal(RefusalCode::unauthenticated, quote(principal) + " is unknown or disabled");
  if (!caller->profiles.contains(request.profile)) {
    const std::string rest = quote(request.profile) + "; yours are: " +
                             (caller->profiles.empty() ? "none" : base::join(caller->profiles, ", "));
    if (!service.profiles.contains(request.profile))
      return Refusal(RefusalCode::unknown_profile, "there is no profile " + rest);
    return Refusal(RefusalCode::profile_not_allowed, "you may not use the profile " + rest);
  }
  const Profile& profile = service.profiles.at(request.profile);
  if (!profile.recipients.contains(request.recipient) || service.principal(request.recipient) == nullptr) {
    return Refusal(RefusalCode::recipient_not_allowed,
                   quote(request.recipient) + " is not a recipient of " + profile.name);
  }
  if (!std::ranges::equal(profile.inputs, request.inputs, {}, {},
                          [](const auto& input) { return input.first; })) {
    return Refusal(RefusalCode::bad_request,
                   profile.name + " takes " +
                       (profile.inputs.empty() ? "no inputs"
                                               : "exactly the inputs " + base::join(profile.inputs, ", ")));
  }
  for (const auto& [name, id] : request.inputs)
    RETURN_IF_ERROR(check_input(service, *caller, profile, request, id));
  return &profile;
}

// A profile that has been retired takes nothing away; an input that has been withdrawn does.
bool may_receive(const Service& service, const Job& job) {
  const std::string& recipient = job.request.recipient;
  const auto profile = service.profiles.find(job.request.profile);
  if (profile != service.profiles.end() && !profile->second.recipients.contains(recipient)) return false;
  return service.principal(recipient) != nullptr &&
         std::ranges::all_of(job.request.inputs, [&](const auto& used) {
           const auto input = service.inputs.find(used.second);
           return input != service.inputs.end() && input->second.tenant == job.tenant &&
                  input->second.recipients.contains(recipient);
         });
}

// The service file's reader has seen to it that no value can add a wildcard or a segment.
std::optional<Network> network_for(const Profile& profile, const Job& job) {
  std::optional<Network> network = profile.network;
  if (!network) return network;
  std::map<std::string, std::string> values{
      {"tenant", job.tenant}, {"principal", job.principal}, {"job", job.id}};
  for (const auto& [name, id] : job.request.inputs) values["input." + name] = id;
  for (std::string& path : network->paths) {
    const std::string pattern = std::exchange(path, "");
    for (std::string_view rest = pattern; !rest.empty();) {
      path += base::take_until(rest, '{');
      if (!rest.empty()) path += values.at(std::string(base::take_until(rest, '}')));
    }
  }
  return network;
}

}  // namespace sallyport::runner::jobs
