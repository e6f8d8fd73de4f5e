#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/ip.hpp"
#include "base/result.hpp"

/// The messages of a SOCKS5 client (RFC 1928 and RFC 1929), without I/O.
namespace sallyport::proxy::socks5 {

struct Greeting {
  bool offers_anonymous = false;
  bool offers_password = false;
};

struct Login {
  std::string user;
  std::string password;
};

struct Command {
  bool is_connect = false;
  /// As CONNECT would spell it. It has not been checked.
  std::string target;
};

/// An error if the input is not such a message, and empty while it is only the start of one.
template <typename Message>
using Parsed = base::Result<std::optional<Message>>;

// Each removes a whole message from `input`, and otherwise leaves it alone.
Parsed<Greeting> parse_greeting(std::string_view& input);
Parsed<Login> parse_login(std::string_view& input);
Parsed<Command> parse_command(std::string_view& input);

}  // namespace sallyport::proxy::socks5
