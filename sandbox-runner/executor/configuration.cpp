#include "sandbox-runner/executor/configuration.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>

#include "sandbox-runner/files/digest.hpp"

namespace sallyport::runner::jobs {
namespace {

namespace json = boost::json;

json::value digests_of(const std::optional<Checker>& checker) {
  if (!checker) return nullptr;
  json::object files;
  for (const std::string& file : checker->files) {
    const auto digest = cached_file_digest(file);
    files[file.substr(file.rfind('/') + 1)] = digest ? json::value(json::string(*digest)) : nullptr;
  }
  return files;
}

}  // namespace

std::string describe_configuration(const Plan& plan, const Profile& profile, const Fingerprint& fingerprint) {
  json::object limits = json::parse(to_json(Report{.limits = plan->limits})).at("limits").as_object();
  limits.erase("enforcement");
  json::object all = json::value_from(fingerprint.parts).as_object();
  all["limits"] = std::move(limits);
  all["network"] = nullptr;
  if (const auto& network = plan->network) {
    all["network"] = {{"role", network->role},
                      {"paths", json::array(network->paths.begin(), network->paths.end())}};
  }
  all["validator"] = digests_of(profile.validator);
  all["scanner"] = digests_of(profile.scanner);
  return json::serialize(all);
}

}  // namespace sallyport::runner::jobs
