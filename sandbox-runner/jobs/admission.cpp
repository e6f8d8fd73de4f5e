#include "sandbox-runner/jobs/admission.hpp"

#include <boost/json/parser.hpp>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace sallyport::runner {
namespace {

namespace json = boost::json;
using base::quote;

[[noreturn]] void malformed(const std::string& message) {
  throw Refused("bad_request", message);
}

std::string text_of(const json::value* value, std::string_view field) {
  if (value == nullptr) malformed("the field " + quote(field) + " is missing");
  if (!value->is_string() || value->get_string().empty())
    malformed(quote(field) + " must be text that is not empty");
  return std::string(value->get_string());
}

/// The members of all objects in valid JSON. The parser keeps only the last of two with one name.
std::size_t count_members(std::string_view text) {
  std::size_t members = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == ':' && !in_string) ++members;
    if (text[i] == '\\') ++i;
  }
  return members;
}

void check_input(const Service& service, const Principal& caller, const Profile& profile,
                 const Request& request, const std::string& id) {
  // One answer for all three, so that nobody learns which ids exist.
  const auto found = service.inputs.find(id);
  if (found == service.inputs.end() || found->second.tenant != caller.tenant ||
      !found->second.readers.contains(caller.name)) {
    throw Refused("input_not_available", "there is no input " + quote(id) + " that you may read");
  }
  const Input& input = found->second;
  const std::string what = "the input " + quote(id) + " is " + std::string(name_of(input.classification));
  if (profile.classification < input.classification) {
    throw Refused("classification_too_low",
                  what + ", but " + profile.name + " is " + std::string(name_of(profile.classification)));
  }
  if (profile.network && input.classification != Classification::open &&
      !input.network_roles.contains(profile.network->role)) {
    throw Refused("network_not_allowed", what + ", and " + profile.name + " has a network");
  }
  if (!input.recipients.contains(request.recipient)) {
    throw Refused("recipient_not_allowed",
                  "the input " + quote(id) + " may not go to " + quote(request.recipient));
  }
}

}  // namespace

Request parse_request(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  json::error_code error;
  json::parser parser;
  const std::string_view read = text.substr(0, parser.write(text, error));
  if (error)
    malformed("the request is not JSON in UTF-8: " + error.message() + " on line " +
              std::to_string(std::ranges::count(read, '\n') + 1));
  const json::value document = parser.release();
  if (!document.is_object()) malformed("the request must be a JSON object");
  const json::object& fields = document.get_object();
  constexpr std::array<std::string_view, 5> known{"profile", "code", "inputs", "recipient", "workflow"};
  for (const auto& field : fields) {
    if (std::ranges::find(known, std::string_view(field.key())) != known.end()) continue;
    malformed("unknown field " + quote(field.key()) + "; a request has only " + base::join(known, ", "));
  }
  const auto field = [&](std::string_view name) { return text_of(fields.if_contains(name), name); };
  Request request{field("profile"), field("code"), {}, field("recipient"), field("workflow")};
  if (const json::value* inputs = fields.if_contains("inputs")) {
    if (!inputs->is_object()) malformed("'inputs' must be an object of names and input ids");
    for (const auto& input : inputs->get_object())
      request.inputs[input.key()] = text_of(&input.value(), input.key());
  }
  if (count_members(text) != fields.size() + request.inputs.size())
    malformed("the request has a field twice");
  if (request.workflow.size() > 200 || std::ranges::any_of(request.workflow, base::is_control)) {
    malformed("'workflow' must be at most 200 bytes, with no control character");
  }
  return request;
}

std::string digest_of(const Request& request) {
  std::string text;
  const auto add = [&](const std::string& part) { text += std::to_string(part.size()) + ":" + part; };
  for (const auto* part : {&request.profile, &request.code, &request.recipient, &request.workflow})
    add(*part);
  for (const auto& [name, id] : request.inputs) add(name), add(id);
  return base::sha256_hex(text);
}

const Profile& authorise(const Service& service, const std::string& principal, const Request& request) {
  const Principal* caller = service.principal(principal);
  if (caller == nullptr) throw Refused("unauthenticated", quote(principal) + " is unknown or disabled");
  if (!caller->profiles.contains(request.profile)) {
    const bool exists = service.profiles.contains(request.profile);
    throw Refused(
        exists ? "profile_not_allowed" : "unknown_profile",
        (exists ? "you may not use the profile " : "there is no profile ") + quote(request.profile) +
            "; yours are: " + (caller->profiles.empty() ? "none" : base::join(caller->profiles, ", ")));
  }
  const Profile& profile = service.profiles.at(request.profile);
  if (!profile.recipients.contains(request.recipient) || service.principal(request.recipient) == nullptr) {
    throw Refused("recipient_not_allowed",
                  quote(request.recipient) + " is not a recipient of " + profile.name);
  }
  if (!std::ranges::equal(profile.inputs, request.inputs, {}, {},
                          [](const auto& input) { return input.first; })) {
    malformed(
        profile.name + " takes " +
        (profile.inputs.empty() ? "no inputs" : "exactly the inputs " + base::join(profile.inputs, ", ")));
  }
  for (const auto& [name, id] : request.inputs) check_input(service, *caller, profile, request, id);
  return profile;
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

// Every value is a plain name from the service file, so none can add a wildcard or a segment.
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

}  // namespace sallyport::runner
