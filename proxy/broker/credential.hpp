#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "policy/rules.hpp"
#include "proxy/http/message.hpp"

namespace sallyport::proxy {

/// A secret, ready to inject. It has no accessor, conversion or copy, so no log line or message can show it:
/// it can be written into a request as a header, and be blotted out of a response.
class Credential {
 public:
  /// Reads the secret from its file or variable. No error quotes it.
  static base::Result<std::shared_ptr<const Credential>> load(const policy::Injection& injection);

  Credential(const policy::Injection& injection, const std::string& secret);
  ~Credential();
  Credential(const Credential&) = delete;
  Credential& operator=(const Credential&) = delete;

  void add_to(http::FieldList& fields) const { fields.add(name_, value_, true); }
  /// The canonical name of that header.
  const std::string& header() const { return header_; }

  /// Overwrites each form of the secret with as many '*', so that lengths stay true.
  void mask(std::span<char> text) const;
  /// Whether the value of one of gRPC's binary fields, which is base64, holds the secret.
  bool is_in_base64(std::string_view value) const;
  /// How many bytes at the end of `text` could be the start of any secret of about this length.
  std::size_t undecided_tail(std::string_view text) const;

 private:
  std::string header_;
  std::string name_;
  std::string value_;
  /// Longest first, since one may contain another.
  std::vector<std::string> forms_;
};

/// Masks a secret in content that arrives in any pieces. It holds back only the end of an unfinished line, so
/// events in a stream are not delayed.
class Masker {
 public:
  explicit Masker(std::shared_ptr<const Credential> credential) : credential_(std::move(credential)) {}

  /// What can be released now. With `last`, that is everything.
  std::string feed(std::string_view content, bool last);

 private:
  std::shared_ptr<const Credential> credential_;
  std::string held_;
};

}  // namespace sallyport::proxy
