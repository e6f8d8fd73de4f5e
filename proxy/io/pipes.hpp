#pragma once

#include <memory>
#include <vector>

#include "base/fd.hpp"

namespace sallyport::proxy {

/// One worker's pipes for splice. A tunnel borrows one only while bytes are in flight, so idle ones cost
/// none.
class Pipes {
 public:
  static constexpr std::size_t capacity = 256 * 1024;

  struct Pipe {
    base::Fd out;
    base::Fd in;
    /// How many bytes are in it.
    std::size_t held = 0;
  };
  struct GiveBack {
    void operator()(Pipe* pipe) const;
    Pipes* owner;
  };
  using Loan = std::unique_ptr<Pipe, GiveBack>;

  /// Null if there is none to be had. The caller then copies.
  Loan borrow();

 private:
  std::vector<std::unique_ptr<Pipe>> spare_;
  std::size_t lent_ = 0;
};

}  // namespace sallyport::proxy
