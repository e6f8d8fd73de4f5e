#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sallyport::proxy {

/// Tells what a client speaks from the first bytes of a tunnel, which grow between calls.
class FirstBytes {
 public:
  enum class Kind {
    incomplete,
    tls,
    /// A ClientHello with more than one server name, of which the server might pick either.
    ambiguous_tls,
    http,
    other,
  };

  Kind classify(std::string_view input);
  /// After `tls`: the SNI, if the ClientHello has one.
  const std::optional<std::string>& server_name() const { return server_name_; }

 private:
  Kind classify_http(std::string_view input);
  Kind classify_tls(std::string_view input);
  Kind read_hello(std::string_view hello);

  std::size_t scanned_ = 0;
  /// The handshake message so far, which a client may spread over many records.
  std::string handshake_;
  std::optional<std::string> server_name_;
};

}  // namespace sallyport::proxy
