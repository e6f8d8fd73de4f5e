#include "proxy/broker/credential.hpp"

#include <cstdlib>
#include <cstring>

#include "base/crypto.hpp"
#include "base/file.hpp"
#include "base/yaml.hpp"

namespace sallyport::proxy {
namespace {

constexpr std::size_t max_secret_bytes = 16 * 1024;

base::Result<std::string> read_source(const policy::Injection& injection) {
  if (injection.source == policy::Injection::Source::file)
    return base::read_file(injection.location, max_secret_bytes);
  const char* const value = std::getenv(injection.location.c_str());
  if (value == nullptr)
    return base::Error{"the environment variable " + base::quote(injection.location) + " is not set"};
  return std::string(value);
}

std::string without_padding(std::string base64) {
  base64.erase(base64.find_last_not_of('=') + 1);
  return base64;
}

}  // namespace

base::Result<std::shared_ptr<const Credential>> Credential::load(const policy::Injection& injection) {
  const std::string place = base::printable(injection.place) + ": ";
  const auto text = read_source(injection);
  if (!text) return base::Error{place + "there is no secret: " + text.error().message};
  // Editors and `echo` add a byte order mark and a line end that are no part of the secret.
  std::string line = base::yaml::normalise(*text);
  line.erase(line.find_last_not_of("\n \t") + 1);
  const std::string secret(base::trim(line));
  if (secret.empty() || secret.size() > max_secret_bytes || std::ranges::any_of(secret, base::is_control)) {
    return base::Error{place + "the secret in " + base::quote(injection.location) +
                       " has to be one line of UTF-8 text, and not empty"};
  }
  return std::make_shared<const Credential>(injection, secret);
}

Credential::Credential(const policy::Injection& injection, const std::string& secret)
    : header_(policy::canonical_header_name(injection.header)), name_(injection.header), forms_{secret} {
  const std::string sent =
      injection.basic_user ? base::to_base64(*injection.basic_user + ":" + secret) : secret;
  value_ = injection.prefix + sent + injection.suffix;
  if (injection.basic_user) {
    forms_.push_back(without_padding(sent));
  } else if (base::equals_ignoring_case(injection.prefix, "Basic ")) {
    // The secret is already "user:password" in base64. Some APIs take their key as the user, with no
    // password.
    const std::string pair = base::from_base64(secret).value_or("");
    const std::string password = pair.substr(pair.find(':') + 1);
    forms_ = {without_padding(secret), password.empty() ? pair.substr(0, pair.find(':')) : password};
    std::erase(forms_, "");
  }
  std::ranges::sort(forms_, std::greater<>(), &std::string::size);
}

Credential::~Credential() {
  explicit_bzero(value_.data(), value_.size());
  for (std::string& form : forms_) explicit_bzero(form.data(), form.size());
}

void Credential::mask(std::span<char> text) const {
  char* const end = text.data() + text.size();
  for (const std::string& form : forms_) {
    for (char* at = text.data(); at != end;) {
      at = static_cast<char*>(::memmem(at, end - at, form.data(), form.size()));
      if (at == nullptr) break;
      at = std::fill_n(at, form.size(), '*');
    }
  }
}

bool Credential::is_in_base64(std::string_view value) const {
  return std::ranges::any_of(base::split(value, ','), [&](std::string_view item) {
    std::string padded(base::trim(item));
    padded.append((4 - padded.size() % 4) % 4, '=');
    const std::string bytes = base::from_base64(padded).value_or("");
    return std::ranges::any_of(forms_,
                               [&](const auto& form) { return bytes.find(form) != std::string::npos; });
  });
}

std::size_t Credential::undecided_tail(std::string_view text) const {
  // This must not depend on what the secret is. A client that has its guess reflected at the end of a chunk
  // could otherwise tell from what is held back whether the guess starts the secret, and learn it byte by
  // byte.
  constexpr std::size_t step = 64;
  const std::size_t most = forms_.empty() ? 0 : (forms_.front().size() + step - 1) / step * step;
  const std::string_view tail = text.substr(text.size() - std::min(text.size(), most));
  return std::find_if(tail.rbegin(), tail.rend(), base::is_control) - tail.rbegin();
}

std::string Masker::feed(std::string_view content, bool last) {
  std::string text = std::exchange(held_, {}).append(content);
  credential_->mask(text);
  if (!last) {
    held_ = text.substr(text.size() - credential_->undecided_tail(text));
    text.resize(text.size() - held_.size());
  }
  return text;
}

}  // namespace sallyport::proxy
