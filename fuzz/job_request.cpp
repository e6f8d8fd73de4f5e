#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>

#include "base/text.hpp"
#include "sandbox-runner/jobs/request.hpp"
#include "target.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  namespace jobs = runner::jobs;
  namespace json = boost::json;
  const auto request = jobs::parse_request(input);
  if (!request) {
    const jobs::Refusal& refusal = request.error();
    require(refusal.code == jobs::RefusalCode::bad_request, "only the caller is blamed for a request");
    require(base::printable(refusal.message) == refusal.message, "a refusal is safe in a terminal");
    return;
  }
  require(jobs::is_short_label(request->workflow), "a workflow's id is short and has no control character");
  const json::object fields{{"workflow", request->workflow},
                            {"inputs", json::value_from(request->inputs)},
                            {"recipient", request->recipient},
                            {"code", request->code},
                            {"profile", request->profile}};
  std::string text = json::serialize(fields);
  const auto again = jobs::parse_request(text);
  require(again && *again == *request, "a request reads back as itself, however it is laid out");
  text.insert(1, R"("c\u006fde":"other",)");
  require(!jobs::parse_request(text), "a field that is given twice is refused");
}

}  // namespace sallyport::fuzz
