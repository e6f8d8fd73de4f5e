#include "proxy/server/control_messages.hpp"

#include <boost/json.hpp>

namespace sallyport::proxy::control {
namespace {

namespace json = boost::json;
using base::Error;

std::string packet(std::string_view type, json::object fields) {
  fields["version"] = 1;
  fields["type"] = type;
  return json::serialize(fields);
}

base::Status read_paths(const json::array& list, Job::Terms& job) {
  std::vector<policy::PathPattern> paths;
  for (const json::value& item : list) {
    if (!item.is_string()) return Error{"paths is a list of strings"};
    auto pattern = policy::PathPattern::parse(item.get_string());
    if (!pattern) return pattern.error();
    paths.push_back(*std::move(pattern));
  }
  job.paths = std::make_shared<const std::vector<policy::PathPattern>>(std::move(paths));
  return {};
}

base::Status read_attach_field(std::string_view key, const json::value& value, Job::Terms& job) {
  if (key == "paths" && value.is_array()) return read_paths(value.get_array(), job);
  if ((key == "job" || key == "role") && value.is_string()) {
    (key == "job" ? job.id : job.role) = value.get_string();
    return {};
  }
  json::error_code error;
  const auto number = value.to_number<std::uint64_t>(error);
  if (error || (key != "egress_bytes" && key != "egress_requests"))
    return Error{"the field " + base::quote(key) + " is unknown or has the wrong type"};
  (key == "egress_bytes" ? job.max_bytes : job.max_requests) = number;
  return {};
}

}  // namespace

base::Result<Request> parse_request(std::string_view packet) {
  json::error_code error;
  json::value value = json::parse(packet, error);
  if (error || !value.is_object()) return Error{"the packet is not a JSON object"};
  json::object& fields = value.get_object();
  if (fields["version"] != 1) return Error{"this proxy speaks version 1 of the control protocol"};
  const json::value type = fields["type"];
  fields.erase("version");
  fields.erase("type");
  if (type == "status" || type == "finish") {
    if (!fields.empty()) return Error{"the field " + base::quote(fields.begin()->key()) + " is unknown"};
    return Request{type == "status" ? Request::Type::status : Request::Type::finish};
  }
  if (type != "attach") return Error{"the type is not status, attach or finish"};

  Request request{Request::Type::attach};
  for (const auto& field : fields) {
    if (const base::Status read = read_attach_field(field.key(), field.value(), request.job); !read)
      return read.error();
  }
  const std::string& id = request.job.id;
  if (id.empty() || id.size() > 64 ||
      !std::ranges::all_of(id, [](char c) { return base::is_alnum(c) || c == '-' || c == '_'; })) {
    return Error{"job has to be 1 to 64 letters, digits, '-' or '_'"};
  }
  return request;
}

std::string error_reply(std::string_view message) {
  return packet("error", {{"message", base::to_valid_utf8(message)}});
}

std::string status_reply(const std::string& policy, const Addresses& addresses) {
  const auto list = [](const std::vector<base::Endpoint>& endpoints) {
    json::array texts;
    for (const base::Endpoint& endpoint : endpoints) texts.emplace_back(endpoint.to_string());
    return texts;
  };
  return packet("status",
                {{"policy", policy}, {"listen", list(addresses.listen)}, {"admin", list(addresses.admin)}});
}

std::string attached_reply(const std::string& policy, const std::optional<std::string>& ca_certificate) {
  return packet("attached",
                {{"policy", policy},
                 {"ca_certificate", ca_certificate ? json::value(*ca_certificate) : json::value()}});
}

std::string summary_reply(const Job::Summary& summary) {
  json::array refused;
  for (const auto& [key, count] : summary.refused) {
    const auto& [host, port, reason] = key;
    refused.emplace_back(
        json::object{{"host", host}, {"port", port}, {"reason", name_of(reason)}, {"count", count}});
  }
  return packet("summary", {{"requests", summary.requests},
                            {"bytes_up", summary.bytes_up},
                            {"bytes_down", summary.bytes_down},
                            {"budget_exhausted", summary.budget_exhausted},
                            {"refused", std::move(refused)},
                            {"refused_omitted", summary.refused_omitted}});
}

}  // namespace sallyport::proxy::control
