#include <boost/json/parse.hpp>

#include "base/text.hpp"
#include "sandbox-runner/egress/messages.hpp"
#include "sandbox-runner/jail/report.hpp"
#include "target.hpp"

namespace sallyport::fuzz {

/// The input is one reply on the proxy's control socket, as the runner reads it.
void exercise(std::string_view input) {
  int understood = 0;
  const auto note = [&](const auto& reply) {
    if (reply) ++understood;
    require(reply || std::ranges::none_of(reply.error().message, base::is_control),
            "an error is safe for a terminal");
  };
  const auto summary = runner::control::parse_summary(input);
  note(summary);
  note(runner::control::parse_status(input));
  note(runner::control::parse_attached(input));
  require(understood <= 1, "a reply has one type");
  if (!summary) return;
  const boost::json::value report = boost::json::parse(runner::to_json(runner::Report{.egress = *summary}));
  require(report.at("egress").at("refused").as_array().size() == summary->refused.size(),
          "the report is valid JSON, and lists every refusal");
}

}  // namespace sallyport::fuzz
