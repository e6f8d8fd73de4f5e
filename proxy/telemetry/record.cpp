#include "proxy/telemetry/record.hpp"

#include <array>
#include <charconv>

#include "base/text.hpp"
#include "base/time.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::string_view_literals;

/// Writes a JSON object straight into the log's buffer. Building a JSON value would cost more than the
/// request.
class Object {
 public:
  explicit Object(std::string& out) : out_(out) {}

  /// For text that we made, which needs no escaping. Empty text is null.
  void word(std::string_view name, std::string_view value) {
    value.empty() ? member(name, "null"sv) : member(name, "\""sv, value, "\""sv);
  }

  void text(std::string_view name, std::string_view value) {
    const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(value, plain)) return word(name, value);
    std::string escaped;
    for (const char c : base::printable(value)) {
      if (c == '"' || c == '\\') escaped += '\\';
      escaped += c;
    }
    word(name, escaped);
  }

  void number(std::string_view name, std::uint64_t value) {
    std::array<char, 20> digits;
    member(name, std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr));
  }

  void number_or_null(std::string_view name, std::uint64_t value) {
    value == 0 ? word(name, "") : number(name, value);
  }

  [[gnu::always_inline]] void member(std::string_view name, auto... value) {
    base::append(out_, std::string_view(&separator_, 1), "\""sv, name, "\":"sv, value...);
    separator_ = ',';
  }

  void close() { out_ += '}'; }

 private:
  std::string& out_;
  char separator_ = '{';
};

void add_destination(Object& object, const policy::Url* url, const std::optional<base::IpAddress>& address,
                     bool with_target) {
  object.word("host", url != nullptr ? std::string_view(url->authority.host.text()) : "");
  object.number_or_null("port", url != nullptr ? url->authority.port : 0);
  object.word("address", address ? address->to_string() : "");
  if (with_target) object.text("target", url != nullptr ? std::string_view(url->target) : "");
}

}  // namespace

std::string format_id(std::uint64_t id) {
  std::string text(16, '0');
  for (auto digit = text.rbegin(); id != 0; ++digit, id >>= 4) *digit = "0123456789abcdef"[id & 15];
  return text;
}

void append_audit_line(std::string& out, const Record& record, std::chrono::system_clock::time_point time,
                       bool with_target) {
  Object line(out);
  line.word("time", base::format_time(time));
  line.word("id", format_id(record.id));
  line.word("client", record.client.to_string());
  line.word("role", record.role);
  line.word("job", record.job);
  if (!record.protocol.empty()) line.word("protocol", record.protocol);
  line.word("method", record.method);
  add_destination(line, record.url, record.address, with_target);
  line.word("decision", name_of(record.decision));
  line.word("reason", record.reason == policy::Reason::none ? "" : name_of(record.reason));
  line.text("rule", record.rule);
  line.word("policy", record.policy);
  line.number_or_null("status", record.status);
  line.number("bytes_up", record.bytes_up);
  line.number("bytes_down", record.bytes_down);
  line.number("duration_ms", record.duration.count());
  if (!record.detail.empty()) line.text("detail", record.detail);
  if (!record.hops.empty()) {
    line.member("redirects");
    for (const Hop& hop : record.hops) {
      out += &hop == record.hops.data() ? '[' : ',';
      Object object(out);
      add_destination(object, &hop.url, hop.address, with_target);
      object.close();
    }
    out += ']';
  }
  line.close();
  out += '\n';
}

}  // namespace sallyport::proxy
