#include "proxy/tls/first_bytes.hpp"

#include "base/text.hpp"

namespace sallyport::proxy {
namespace {

constexpr std::size_t max_bytes = 64 * 1024;
constexpr char handshake_record = 22;
constexpr std::size_t client_hello = 1;
constexpr std::size_t server_name_extension = 0;
constexpr std::size_t max_record_bytes = 16384;

/// Reads TLS's numbers and vectors. Reading past the end yields nothing and sets a flag that stays set.
class Reader {
 public:
  Reader(std::string_view bytes, bool& overrun) : bytes_(bytes), overrun_(overrun) {}

  std::string_view take(std::size_t count) {
    overrun_ |= count > bytes_.size();
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    return taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }
  Reader vector(std::size_t width) { return {take(number(width)), overrun_}; }
  std::string_view rest() const { return bytes_; }
  bool empty() const { return bytes_.empty(); }

 private:
  std::string_view bytes_;
  bool& overrun_;
};

}  // namespace

FirstBytes::Kind FirstBytes::classify(std::string_view input) {
  if (input.empty()) return Kind::incomplete;
  const std::string_view allowed = input.substr(0, max_bytes);
  const Kind kind = input.front() == handshake_record ? classify_tls(allowed) : classify_http(allowed);
  return kind == Kind::incomplete && allowed.size() == max_bytes ? Kind::other : kind;
}

FirstBytes::Kind FirstBytes::classify_http(std::string_view input) {
  constexpr std::size_t longest_method = 32;
  const std::string_view method = input.substr(0, input.substr(0, longest_method + 1).find(' '));
  const auto in_method = [](char c) { return (c >= 'A' && c <= 'Z') || c == '-' || c == '_'; };
  if (method.empty() || method.size() > longest_method || !std::ranges::all_of(method, in_method))
    return Kind::other;
  const std::size_t end = input.find('\n', std::exchange(scanned_, input.size()));
  if (end == std::string_view::npos) return Kind::incomplete;
  return input.substr(0, end).find(" HTTP/1.") == std::string_view::npos ? Kind::other : Kind::http;
}

FirstBytes::Kind FirstBytes::classify_tls(std::string_view input) {
  while (true) {
    bool overrun = false;
    Reader records(input.substr(scanned_), overrun);
    const std::size_t type = records.number(1);
    const std::size_t version = records.number(2);
    const std::size_t length = records.number(2);
    if (overrun) return Kind::incomplete;
    if (type != handshake_record || version >> 8 != 3 || length == 0 || length > max_record_bytes)
      return Kind::other;
    const std::string_view fragment = records.take(length);
    if (overrun) return Kind::incomplete;
    handshake_ += fragment;
    scanned_ = input.size() - records.rest().size();

    Reader message(handshake_, overrun);
    if (message.number(1) != client_hello) return Kind::other;
    const std::string_view hello = message.vector(3).rest();
    if (!overrun) return message.empty() ? read_hello(hello) : Kind::other;
  }
}

FirstBytes::Kind FirstBytes::read_hello(std::string_view bytes) {
  bool overrun = false;
  Reader hello(bytes, overrun);
  hello.take(2 + 32);  // version and random
  hello.vector(1);     // session id
  hello.vector(2);     // cipher suites
  hello.vector(1);     // compression methods
  Reader extensions = hello.empty() ? hello : hello.vector(2);
  bool ambiguous = false;
  while (!extensions.empty()) {
    const std::size_t type = extensions.number(2);
    Reader extension = extensions.vector(2);
    if (type != server_name_extension) continue;
    Reader names = extension.vector(2);
    ambiguous |= server_name_.has_value() || names.number(1) != 0;
    server_name_ = names.vector(2).rest();
    ambiguous |= !names.empty() || !extension.empty();
  }
  if (ambiguous) return Kind::ambiguous_tls;
  return overrun || !hello.empty() ? Kind::other : Kind::tls;
}

}  // namespace sallyport::proxy
