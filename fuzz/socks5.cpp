#include "policy/url/url.hpp"
#include "proxy/frontend/socks5_parser.hpp"
#include "target.hpp"

namespace sallyport::fuzz {
namespace {

namespace socks5 = proxy::socks5;

/// The message at the start of `input`, which is then advanced.
template <typename Message>
std::optional<Message> take(std::string_view& input, socks5::Parsed<Message> (*parse)(std::string_view&)) {
  const std::string_view whole = input;
  const auto parsed = parse(input);
  if (!parsed || !*parsed) {
    require(input == whole, "nothing is taken without a whole message");
    return std::nullopt;
  }
  for (std::size_t size = 0; size < whole.size() - input.size(); ++size) {
    std::string_view start = whole.substr(0, size);
    const auto early = parse(start);
    require(early && !*early && start.size() == size, "the start of a message only waits for the rest");
  }
  return *parsed;
}

}  // namespace

void exercise(std::string_view input) {
  const auto greeting = take(input, socks5::parse_greeting);
  if (!greeting || (greeting->offers_password && !take(input, socks5::parse_login))) return;
  const auto command = take(input, socks5::parse_command);
  if (!command) return;
  const auto target = policy::Authority::parse(command->target);
  if (!target) return;
  const auto port =
      static_cast<unsigned char>(input.data()[-2]) << 8 | static_cast<unsigned char>(input.data()[-1]);
  require(target->port == port, "a name cannot bring a port of its own");
}

}  // namespace sallyport::fuzz
