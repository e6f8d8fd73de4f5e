#include "proxy/server/control_messages.hpp"
#include "target.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  namespace control = proxy::control;
  static_cast<void>(control::parse_listeners_reply(input));
  const auto request = control::parse_request(input);
  if (!request) {
    require(!control::parse_request(control::error_reply(request.error().message)), "an error is no request");
  } else if (request->type == control::Request::Type::attach) {
    const std::string& id = request->job.id;
    require(!id.empty() && id.find_first_of("\"\\") == std::string::npos && base::printable(id) == id,
            "a job's id needs no escaping in the audit log");
  }
}

}  // namespace sallyport::fuzz
