#include "proxy/path/worker.hpp"

#include <random>

#include "proxy/path/client.hpp"

namespace sallyport::proxy {
namespace {

using namespace std::chrono_literals;
using policy::Reason;

constexpr auto housekeeping_period = 200ms;
constexpr auto pooled_time = 30s;
constexpr auto fair_time = 1s;
constexpr std::size_t audit_batch_bytes = 32 * 1024;

/// A handle with a reference count of its own, so that workers do not contend for one.
SnapshotPtr own_handle(SnapshotPtr snapshot) {
  const auto holder = std::make_shared<SnapshotPtr>(std::move(snapshot));
  return {holder, holder->get()};
}

}  // namespace

std::string_view pool_prefix(const Job* const& job) {
  return {reinterpret_cast<const char*>(&job), sizeof(void*)};
}

Worker::Worker(Services& shared, SnapshotPtr first, std::size_t pool_capacity)
    : services(shared), pool(pool_capacity), snapshot_(own_handle(std::move(first))), housekeeping_(loop) {
  std::random_device random;
  last_id_ = std::uniform_int_distribution<std::uint64_t>()(random);
}

void Worker::run() {
  keep_house();
  loop.run();
  flush_audit();
}

Detached Worker::keep_house() {
  while (!stopped_ || !silent_.empty() || !busy_.empty()) {
    co_await housekeeping_.wait(Clock::now() + (stopped_ ? 1ms : housekeeping_period));
    flush_audit();
    pool.drop_older_than(Clock::now() - pooled_time);
  }
  pool.drop_older_than(never);
  loop.stop();
}

template <typename Visit>
void Worker::for_each_client(Visit visit) {
  for (const auto* clients : {&silent_, &busy_}) {
    for (Client* client : *clients) visit(*client);
  }
}

void Worker::install(SnapshotPtr next) {
  snapshot_ = own_handle(std::move(next));
  for_each_client([](Client& client) {
    if (!client.still_allowed()) client.waiter.interrupt(Reason::revoked);
  });
}

void Worker::end_job(const Job& job) {
  for_each_client([&](Client& client) {
    if (client.job.get() == &job) client.waiter.interrupt(Reason::revoked);
  });
  pool.drop_keys_starting_with(pool_prefix(&job));
}

void Worker::drain() {
  draining_ = true;
  for (Client* client : silent_) client->waiter.wake_soon();
}

void Worker::stop() {
  stopped_ = true;
  for_each_client([](Client& client) { client.waiter.interrupt(Reason::shutdown); });
  housekeeping_.wake_soon();
}

bool Worker::evict_one(const RoleState* only_of) {
  const auto found = std::ranges::find_if(
      silent_, [&](const Client* client) { return only_of == nullptr || client->role() == only_of; });
  if (found == silent_.end() || Clock::now() < (*found)->silent_since() + fair_time) return false;
  Client& client = **found;
  client.waiter.interrupt(Reason::overloaded);
  client.mark_busy();
  services.metrics.count_eviction();
  return true;
}

void Worker::make_room() {
  pool.drop_older_than(never);
  evict_one();
}

std::uint64_t Worker::next_id() {
  // SplitMix64 maps a counter one to one, so ids differ without counting up in plain sight.
  std::uint64_t id = last_id_ += 0x9e3779b97f4a7c15;
  id = (id ^ id >> 30) * 0xbf58476d1ce4e5b9;
  id = (id ^ id >> 27) * 0x94d049bb133111eb;
  return id ^ id >> 31;
}

void Worker::audit(const Record& record) {
  if (services.settings.on_record) services.settings.on_record(record);
  if (!services.audit) return;
  append_audit_line(audit_lines_, record, std::chrono::system_clock::now(), services.settings.audit_targets);
  if (audit_lines_.size() >= audit_batch_bytes) flush_audit();
}

void Worker::flush_audit() {
  if (audit_lines_.empty()) return;
  services.audit->submit(audit_lines_);
  audit_lines_.clear();
}

}  // namespace sallyport::proxy
