#pragma once

#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/http/head.hpp"

/// Heads that are about to be sent, in no particular version of HTTP.
namespace sallyport::proxy::http {

/// Fields in the order in which they go out. Most are views of the head that they are passed on from.
class FieldList {
 public:
  struct Entry {
    std::string_view name;
    std::string_view value;
    /// It must stay out of HTTP/2's compression tables, where a guess at it could be tested.
    bool secret = false;
  };

  FieldList() = default;
  FieldList(FieldList&&) = default;
  FieldList& operator=(FieldList&&) = default;

  /// The texts have to outlive the list.
  void add(std::string_view name, std::string_view value, bool secret = false) {
    if (entries_.empty()) entries_.reserve(16);
    entries_.push_back({name, value, secret});
  }
  void add_copy(std::string_view name, std::string value) {
    add(name, copies_.emplace_front(std::move(value)));
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

 private:
  std::vector<Entry> entries_;
  std::forward_list<std::string> copies_;
};

struct OutgoingRequest {
  std::string_view method;
  std::string authority;
  std::string_view target;
  /// Without Host and the framing.
  FieldList fields;
  Framing framing;
  /// The client takes trailers, which a gRPC server insists on being told.
  bool wants_trailers = false;
};

struct OutgoingResponse {
  int status = 0;
  std::string_view reason;
  FieldList fields;
  /// `chunked` leaves the framing to the protocol. `until_close` says that the end may turn out unconfirmed.
  Framing framing;
  /// For HEAD and 304: the length of the body that is left out.
  std::optional<std::uint64_t> omitted_length;
};

}  // namespace sallyport::proxy::http
