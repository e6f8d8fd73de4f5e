#include "policy/load/load.hpp"
#include "policy/verdict.hpp"
#include "target.hpp"

namespace sallyport::fuzz {

void exercise(std::string_view input) {
  const policy::PolicyText text{"fuzz.yaml", std::string(input)};
  const auto loaded = policy::load_texts({&text, 1});
  if (!loaded) {
    const std::string& message = loaded.error().message;
    require(message.starts_with("fuzz.yaml") && std::ranges::none_of(message, base::is_control),
            "an error is one line with its place");
    return;
  }
  static const policy::Request request{*policy::Url::parse("http://a.example/"), "GET"};
  const auto internal = [](const std::string&) { return std::vector{base::IpAddress::v4(0x0a010203)}; };
  for (const policy::Role& role : (*loaded)->roles()) {
    const bool opens = std::ranges::any_of(
        role.settings, [](const auto& settings) { return !settings.allow_addresses.empty(); });
    require(decide(**loaded, role, request, {}, {}, internal).decision == policy::Decision::deny || opens,
            "only allow_addresses opens a private address to a name");
  }
}

}  // namespace sallyport::fuzz
