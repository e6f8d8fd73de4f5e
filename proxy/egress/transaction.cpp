#include "proxy/egress/transaction.hpp"

#include "proxy/egress/worker.hpp"

namespace sallyport::proxy {

using policy::Decision;
using policy::Reason;

Transaction::Transaction(Slot& owner, std::string_view protocol)
    : slot(owner), id_(slot.worker.next_id()), protocol_(protocol) {
  slot.transaction = this;
  slot.mark_busy();
}

Transaction::~Transaction() {  // NOLINT(bugprone-exception-escape): only running out of memory can throw.
  Caller& caller = *slot.caller;
  slot.transaction = nullptr;
  if (admission_) {
    caller.idle_time = admission_->limits().idle_time;
    slot.role()->metrics.open_requests.Decrement();
  }

  const Snapshot& snapshot = *(admission_ ? admission_->snapshot() : slot.worker.snapshot());
  const policy::Role* const role =
      admission_ ? &admission_->role() : snapshot.policy->identify(caller.identity);
  const Record record = make_record(role, snapshot);
  // A job's end revokes whatever it left open, which is no news to its user.
  if (caller.job && record.decision == Decision::deny && record.url != nullptr &&
      !(caller.job->ended && record.reason == Reason::revoked)) {
    caller.job->note_refusal((hops_.empty() ? *record.url : hops_.back().url).authority, record.reason);
  }
  snapshot.state_of(role)->metrics.count(record.decision, record.reason);
  slot.worker.audit(record);
}

void Transaction::adopt(AdmissionPtr admission) {
  if (admission_) {
    earlier_would_deny_ = would_deny();
    admission_->release_quotas();
    if (!first_admission_) first_admission_ = admission_;
  } else {
    slot.role()->metrics.open_requests.Increment();
    long_lived_ = admission->request().is_tunnel();
  }
  admission_ = std::move(admission);
}

bool Transaction::recheck() {
  return !admission_ || admission_->move_to(slot.worker.snapshot(), slot.caller->identity);
}

void Transaction::note_address(const base::IpAddress& address) {
  if (hops_.empty()) {
    address_ = address;
  } else {
    hops_.back().address = address;
  }
}

Failure Transaction::count(std::uint64_t up, std::uint64_t down) {
  if (up == 0 && down == 0) return nullptr;
  if (const auto& job = slot.caller->job; job && !job->spend_bytes(up, down))
    return failure(Reason::budget_exhausted);
  bytes_up_ += up;
  bytes_down_ += down;
  RoleMetrics& metrics = slot.role()->metrics;
  if (up != 0) metrics.bytes_up.Increment(static_cast<double>(up));
  if (down != 0) metrics.bytes_down.Increment(static_cast<double>(down));
  return nullptr;
}

void Transaction::fail(Failure failure) {
  if (!failure_) failure_ = std::move(failure);
}

TimePoint Transaction::deadline() const {
  const policy::Limits& limits = admission_->limits();
  return after(start_, long_lived_ ? limits.tunnel_time : limits.total_time);
}

Reason Transaction::would_deny() const {
  return admission_ && admission_->would_deny() != Reason::none ? admission_->would_deny()
                                                                : earlier_would_deny_;
}

Record Transaction::make_record(const policy::Role* role, const Snapshot& snapshot) const {
  const Reason reason = failure_ ? failure_->reason : Reason::none;
  Record record{.id = id_,
                .client = slot.caller->address,
                .protocol = protocol_,
                .address = address_,
                .decision = info(reason).decision,
                .reason = reason,
                .policy = snapshot.policy->digest(),
                .status = status_,
                .bytes_up = bytes_up_,
                .bytes_down = bytes_down_,
                .duration = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_),
                .hops = hops_};
  if (role != nullptr) record.role = role->name;
  if (slot.caller->job) record.job = slot.caller->job->settings.id;

  const Admission* const asked = first_admission_ ? first_admission_.get() : admission_.get();
  if (asked != nullptr) record.rule = asked->grant().rule();
  if (const policy::Request* const request = asked != nullptr ? &asked->request() : unadmitted_.get()) {
    record.method = request->method;
    record.url = &request->url;
  }

  if (unconfirmed_end_) record.detail = "the body ended with no TLS closure alert, so it may be cut short";
  if (failure_) {
    record.detail = failure_->detail;
    if (!failure_->rule.empty()) record.rule = failure_->rule;
    if (hops_.empty() && !address_) record.address = failure_->address;
  }
  // Traffic that only report mode let out stays that, whatever went wrong with it later.
  if (would_deny() != Reason::none && record.decision != Decision::deny && (!failure_ || address_)) {
    record.decision = Decision::would_deny;
    record.reason = would_deny();
  }
  return record;
}

}  // namespace sallyport::proxy
