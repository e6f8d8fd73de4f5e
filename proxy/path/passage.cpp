#include "proxy/path/passage.hpp"

#include "proxy/path/dialler.hpp"
#include "proxy/path/lookup.hpp"
#include "proxy/tls/tls_stream.hpp"

namespace sallyport::proxy {

using policy::Decision;
using policy::Reason;
using policy::Refusal;

Passage::Passage(Client& client) : client_(client), id_(client.worker.next_id()) {
  client.passage = this;
  client.mark_busy();
}

Passage::~Passage() {  // NOLINT(bugprone-exception-escape): only running out of memory can throw.
  client_.passage = nullptr;
  if (leg_ && leg_->grant) client_.idle_time = limits().idle_time;
  if (metrics_ != nullptr) metrics_->open_requests->Decrement();
  report();
}

void Passage::attribute_to(policy::Request request) {
  const SnapshotPtr& snapshot = client_.worker.snapshot();
  leg_ =
      std::make_unique<Leg>(Leg{snapshot, snapshot->policy->identify(client_.identity), std::move(request)});
}

bool Passage::admit(policy::Request request) {
  attribute_to(std::move(request));
  const Snapshot& snapshot = *leg_->snapshot;
  RoleState& state = *(leg_->role != nullptr ? snapshot.roles[leg_->role->index] : snapshot.strangers);
  const bool has_share = client_.count_towards(state);
  if (leg_->role == nullptr) return fail(Reason::auth_required);
  if (!has_share) return fail(Reason::overloaded, "the last connections are kept for other roles");
  metrics_ = &state.metrics;
  metrics_->open_requests->Increment();

  const Services& services = client_.worker.services;
  if (services.settings.audit_required && !services.audit->healthy())
    return fail(Reason::overloaded, "the audit log cannot be written");
  if (client_.job && !client_.job->spend_request()) return fail(Reason::budget_exhausted);
  if (!match(*leg_)) return false;
  adopt_grant();
  long_lived_ = leg_->request.is_tunnel();
  opaque_ = long_lived_ && !terms().inspect;
  return take_quotas();
}

bool Passage::match(Leg& leg) {
  if (client_.job) leg.request.only_paths = client_.job->terms.paths;
  auto grant = leg.snapshot->policy->match(*leg.role, leg.request, base::today());
  if (!grant) return fail(grant.error());
  leg.grant = *std::move(grant);
  return true;
}

void Passage::adopt_grant() {
  if (grant().would_deny() != Reason::none) would_deny_ = grant().would_deny();
  if (const auto& ceiling = client_.worker.services.settings.ceiling) {
    lowered_limits_ = std::make_unique<policy::Limits>(grant().limits());
    for (const policy::LimitKey& key : policy::limit_keys()) {
      (*lowered_limits_).*key.member = std::min(grant().limits().*key.member, (*ceiling).*key.member);
    }
  }
}

bool Passage::take_quotas() {
  const auto& counters = leg_->snapshot->counters;
  // Which rule applies inside an inspected tunnel is not known yet.
  const policy::Terms& payer = request().is_tunnel() && !opaque_ ? leg_->role->default_settings() : terms();
  seat_ = {};
  if (const auto index = payer.connection_counter) {
    seat_ = Seat(*counters[*index]);
    if (!seat_.within(payer.limits.connections))
      return fail(Reason::rate_limited, "the limit on connections is reached");
  }
  const auto index = payer.rate_counter;
  return !index || rate_share_.take(*counters[*index], payer.limits.requests_per_second, Clock::now()) ||
         fail(Reason::rate_limited, "the limit on requests_per_second is reached");
}

Task<bool> Passage::locate() {
  return locate(*leg_);
}

Task<bool> Passage::locate(Leg& leg) {
  const auto answer =
      co_await look_up(client_.worker.services, client_.waiter, leg.request.url.authority.host, deadline());
  if (!answer) co_return fail(answer.error());
  auto destination = leg.snapshot->policy->judge(*leg.grant, (*answer)->addresses, leg.snapshot->local);
  if (!destination) co_return fail(destination.error());
  leg.destination = *std::move(destination);
  co_return true;
}

const std::string& Passage::pool_key() const {
  thread_local std::string key;
  const policy::Url& url = request().url;
  const std::uint64_t numbers[] = {client_.pool_owner, url.authority.port + (url.tls ? 0x10000U : 0)};
  key.assign(pool_prefix(client_.job.get())).append(reinterpret_cast<const char*>(numbers), sizeof numbers);
  return key.append(leg_->role->name).append(1, ' ').append(url.authority.host.text());
}

std::unique_ptr<Upstream> Passage::reuse(bool verify) {
  while (auto upstream = client_.worker.pool.take(pool_key(), *leg_->destination, client_.waiter)) {
    if (verify && upstream->peer.socket().has_input()) continue;
    client_.worker.services.metrics.count_reused_connection();
    (hops_.empty() ? address_ : hops_.back().address) = upstream->address;
    return upstream;
  }
  return nullptr;
}

Task<std::unique_ptr<Upstream>> Passage::connect() {
  Services& services = client_.worker.services;
  const TimePoint start = Clock::now();
  const TimePoint limit = std::min(deadline(), after(start, limits().connect_time));
  Dialled dialled = co_await dial(services, client_.waiter, *leg_->destination, limit);
  if (!dialled) {
    fail(dialled.error());
    co_return nullptr;
  }
  services.metrics.count_connect(Clock::now() - start);
  (hops_.empty() ? address_ : hops_.back().address) = (*dialled)->address;
  if (!request().url.tls) co_return std::move(*dialled);

  OpenSsl<SSL> session = services.upstream_tls->session_for(request().url.authority.host);
  const auto secured = co_await start_tls((*dialled)->peer, std::move(session), client_.waiter, limit);
  if (secured) co_return std::move(*dialled);
  const bool stopped = client_.waiter.interrupted() || Clock::now() >= limit;
  fail(stopped ? client_.waiter.why() : Reason::tls_failed, secured.error().message);
  co_return nullptr;
}

void Passage::release(std::unique_ptr<Upstream> upstream) {
  const Peer& peer = upstream->peer;
  // A job that has ended is interrupted, so nothing of it is left in the pool.
  if (client_.waiter.interrupted() || !peer.input().empty() || peer.input_over() || !peer.flushed() ||
      peer.output_failed())
    return;
  client_.worker.pool.put(pool_key(), std::move(upstream));
}

bool Passage::admit_as_raw() {
  const policy::Terms* const before = &terms();
  leg_->request.kind = policy::Request::Kind::raw;
  // Another rule may match now, with other addresses open to it.
  return match(*leg_) && (recheck() || fail(Reason::protocol_not_allowed)) &&
         (before == &terms() || take_quotas());
}

Task<std::unique_ptr<Passage::Leg>> Passage::judge_redirect(int status, policy::Request request) {
  auto leg = std::make_unique<Leg>(Leg{leg_->snapshot, leg_->role, std::move(request)});
  bool allowed = hops_.size() < limits().redirects || fail(Reason::too_many_redirects);
  allowed = allowed && match(*leg);
  if (allowed) allowed = co_await locate(*leg);
  if (allowed) co_return std::move(leg);

  hops_.push_back({status, leg->request.url, std::exchange(failure_->address, std::nullopt)});
  if (info(failure_->reason).decision == Decision::deny && failure_->reason != Reason::too_many_redirects &&
      !client_.waiter.interrupted()) {
    failure_->detail.insert(0, std::string(name_of(failure_->reason)) + ": ");
    failure_->reason = Reason::redirect_denied;
  }
  co_return nullptr;
}

bool Passage::follow(int status, std::unique_ptr<Leg> leg) {
  hops_.push_back({status, leg->request.url});
  std::swap(leg_, leg);
  if (!first_leg_) first_leg_ = std::move(leg);
  if (client_.job && !client_.job->spend_request()) return fail(Reason::budget_exhausted);
  // The policy may have changed while the name was being looked up.
  return (recheck() || fail(Reason::revoked)) && take_quotas();
}

bool Passage::recheck() {
  if (!leg_ || !leg_->grant) return true;
  const SnapshotPtr& snapshot = client_.worker.snapshot();
  const policy::Role* const role = snapshot->policy->identify(client_.identity);
  if (role == nullptr) return false;
  auto grant = snapshot->policy->match(*role, leg_->request, base::today());
  if (!grant || (opaque_ && grant->terms().inspect)) return false;
  if (leg_->destination) {
    std::vector<base::IpAddress> addresses;
    for (const base::Endpoint& endpoint : leg_->destination->endpoints())
      addresses.push_back(endpoint.address);
    if (!snapshot->policy->judge(*grant, addresses, snapshot->local)) return false;
  }
  leg_->grant = *std::move(grant);
  leg_->role = role;
  leg_->snapshot = snapshot;
  adopt_grant();
  return true;
}

std::shared_ptr<const Credential> Passage::credential() const {
  return terms().inject ? leg_->snapshot->credentials.at(&*terms().inject) : nullptr;
}

bool Passage::count(std::uint64_t up, std::uint64_t down) {
  if (client_.job && !client_.job->spend_bytes(up, down)) return fail(Reason::budget_exhausted);
  bytes_up_ += up;
  bytes_down_ += down;
  if (up != 0) metrics_->bytes_up->Increment(static_cast<double>(up));
  if (down != 0) metrics_->bytes_down->Increment(static_cast<double>(down));
  return true;
}

bool Passage::fail(Refusal refusal) {
  if (!failure_) failure_ = std::make_unique<Refusal>(std::move(refusal));
  return false;
}

bool Passage::fail(Reason reason, std::string_view detail) {
  return fail(Refusal{reason, std::string(detail)});
}

void Passage::report() {
  const Leg* const asked = first_leg_ ? first_leg_.get() : leg_.get();
  const Snapshot& snapshot = *(leg_ ? leg_->snapshot : client_.worker.snapshot());
  const policy::Role* const role = leg_ ? leg_->role : snapshot.policy->identify(client_.identity);
  Record record{.id = id_,
                .client = client_.address,
                .address = address_,
                .decision = info(reason()).decision,
                .reason = reason(),
                .policy = snapshot.policy->digest(),
                .status = status_,
                .bytes_up = bytes_up_,
                .bytes_down = bytes_down_,
                .duration = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_),
                .hops = hops_};
  if (role != nullptr) record.role = role->name;
  if (asked != nullptr) {
    record.method = asked->request.method;
    record.url = &asked->request.url;
    if (asked->grant) record.rule = asked->grant->rule();
  }
  if (failure_) {
    record.detail = failure_->detail;
    record.fix = failure_->fix;
    if (!failure_->rule.empty()) record.rule = failure_->rule;
    if (hops_.empty() && !address_) record.address = failure_->address;
  }
  // Traffic that only report mode let out stays that, whatever went wrong with it later.
  if (would_deny_ != Reason::none && record.decision != Decision::deny && (!failure_ || address_)) {
    record.decision = Decision::would_deny;
    record.reason = would_deny_;
  }
  if (client_.job) {
    record.job = client_.job->terms.id;
    // A job's end revokes whatever it left open, which is no news to its user.
    if (record.decision == Decision::deny && record.url != nullptr &&
        !(client_.job->ended && record.reason == Reason::revoked)) {
      client_.job->note_refusal((hops_.empty() ? *record.url : hops_.back().url).authority, record.reason);
    }
  }
  (role != nullptr ? snapshot.roles[role->index] : snapshot.strangers)
      ->metrics.count(record.decision, record.reason);
  client_.worker.audit(record);
}

}  // namespace sallyport::proxy
