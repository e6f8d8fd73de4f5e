#include "proxy/frontend/socks5_parser.hpp"

namespace sallyport::proxy::socks5 {
namespace {

using base::Error;

constexpr char version = 5;
constexpr char login_version = 1;
constexpr char connect_command = 1;
enum AddressType : char { ipv4 = 1, name = 3, ipv6 = 4 };

/// Reads from the start of some input. Once it has run out, every read is empty.
class Reader {
 public:
  explicit Reader(std::string_view input) : rest_(input) {}

  std::string_view bytes(std::size_t count) {
    complete_ = complete_ && count <= rest_.size();
    if (!complete_) return {};
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint8_t byte() {
    const std::string_view taken = bytes(1);
    return taken.empty() ? 0 : static_cast<std::uint8_t>(taken.front());
  }

  /// A length of one byte, and that many bytes.
  std::string_view counted() { return bytes(byte()); }

  bool complete() const { return complete_; }

  template <typename Message>
  Parsed<Message> finish(std::string_view& input, Message message) const {
    if (!complete_) return std::optional<Message>();
    input = rest_;
    return std::optional(std::move(message));
  }

 private:
  std::string_view rest_;
  bool complete_ = true;
};

std::string address_text(std::string_view bytes) {
  if (bytes.empty()) return {};
  const base::IpAddress address({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
  return address.to_string();
}

}  // namespace

Parsed<Greeting> parse_greeting(std::string_view& input) {
  Reader reader(input);
  if (reader.byte() != version && reader.complete()) return Error{"this is not SOCKS5"};
  const std::string_view methods = reader.counted();
  return reader.finish(input, Greeting{methods.find('\0') != std::string_view::npos,
                                       methods.find('\2') != std::string_view::npos});
}

Parsed<Login> parse_login(std::string_view& input) {
  Reader reader(input);
  if (reader.byte() != login_version && reader.complete()) return Error{"the SOCKS login is malformed"};
  Login login;
  login.user = reader.counted();
  login.password = reader.counted();
  return reader.finish(input, std::move(login));
}

Parsed<Command> parse_command(std::string_view& input) {
  Reader reader(input);
  if (reader.byte() != version && reader.complete()) return Error{"the SOCKS request is malformed"};
  Command command{.is_connect = reader.byte() == connect_command};
  reader.byte();  // Reserved.
  const std::uint8_t type = reader.byte();
  std::string host;
  if (type == name) {
    host = reader.counted();
  } else if (type == ipv4 || type == ipv6) {
    host = address_text(reader.bytes(type == ipv4 ? 4 : 16));
  } else if (reader.complete()) {
    return Error{"the SOCKS request has an unknown type of address"};
  }
  const unsigned high = reader.byte();
  const unsigned port = high << 8 | reader.byte();
  // Some clients send an IPv6 address as a name, with or without its brackets.
  if (host.find(':') != std::string::npos && !host.starts_with('[')) host = "[" + host + "]";
  command.target = host + ":" + std::to_string(port);
  return reader.finish(input, std::move(command));
}

}  // namespace sallyport::proxy::socks5
