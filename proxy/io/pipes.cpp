#include "proxy/io/pipes.hpp"

#include <fcntl.h>

namespace sallyport::proxy {
namespace {

// Peers that never read keep theirs, so there has to be an end.
constexpr std::size_t most_lent = 32;
constexpr std::size_t most_spare = 4;

}  // namespace

Pipes::Loan Pipes::borrow() {
  if (lent_ == most_lent) return nullptr;
  if (spare_.empty()) {
    int ends[2];
    if (::pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
    ::fcntl(ends[0], F_SETPIPE_SZ, static_cast<int>(capacity));  // A smaller one works too.
    spare_.push_back(std::make_unique<Pipe>(Pipe{base::Fd(ends[0]), base::Fd(ends[1])}));
  }
  Loan loan(spare_.back().release(), {this});
  spare_.pop_back();
  ++lent_;
  return loan;
}

void Pipes::GiveBack::operator()(Pipe* pipe) const {
  std::unique_ptr<Pipe> returned(pipe);
  --owner->lent_;
  // Bytes left in it would reach another tunnel.
  if (returned->held == 0 && owner->spare_.size() < most_spare) owner->spare_.push_back(std::move(returned));
}

}  // namespace sallyport::proxy
