#pragma once

#include <cstdint>
#include <string_view>

#include "policy/reason.hpp"
#include "proxy/http/message.hpp"

/// What a proxy has to know of gRPC.
namespace sallyport::proxy::http {

bool is_grpc(const Head& head);

/// Adds the status that tells a gRPC client of a refusal or an error.
void add_grpc_status(FieldList& fields, policy::Reason reason, std::string_view message);

/// Finds where messages end in a body that arrives in any pieces.
class GrpcScanner {
 public:
  /// False at a message that is compressed, and so cannot be read.
  [[nodiscard]] bool scan(std::string_view content);
  bool between_messages() const { return prefix_bytes_ == 0; }

 private:
  /// Of the flag and the length that start the current message.
  unsigned prefix_bytes_ = 0;
  std::uint32_t remaining_ = 0;
};

}  // namespace sallyport::proxy::http
