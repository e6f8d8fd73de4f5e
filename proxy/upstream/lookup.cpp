#include "proxy/upstream/lookup.hpp"

#include <boost/asio/post.hpp>

namespace sallyport::proxy {
namespace {

using policy::Reason;
using resolver::AnswerPtr;

/// Only the asker's thread touches it.
struct Mailbox {
  Waiter& asker;
  AnswerPtr answer;
};

void ask(resolver::Resolver& resolver, const std::string& name, const std::shared_ptr<Mailbox>& mailbox) {
  // The answer may come after the asker has gone.
  const auto deliver = [weak = std::weak_ptr(mailbox),
                        context = &mailbox->asker.context()](const AnswerPtr& answer) {
    asio::post(*context, [weak, answer] {
      const auto waiting = weak.lock();
      if (!waiting) return;
      waiting->answer = answer;
      waiting->asker.wake();
    });
  };
  resolver.resolve(name, mailbox->asker.tenant(), deliver);
}

}  // namespace

Awaitable<Result<AnswerPtr>> look_up(Network& network, Waiter& waiter, const policy::Host& host,
                                     TimePoint deadline) {
  if (const auto& address = host.address())
    co_return std::make_shared<const resolver::Answer>(resolver::Answer{{*address}});
  const TimePoint start = Clock::now();
  AnswerPtr answer = network.resolver->cached(host.text(), start);
  if (answer) {
    network.metrics.count_dns_cache_hit();
  } else {
    if (waiter.interrupted()) co_return waiter.failure();
    const auto mailbox = std::make_shared<Mailbox>(Mailbox{waiter});
    ask(*network.resolver, host.text(), mailbox);
    bool in_time = true;
    while (in_time && !mailbox->answer) in_time = co_await waiter.wait(deadline);
    network.metrics.count_dns_lookup(Clock::now() - start);
    if (!in_time) co_return waiter.failure("while looking up " + host.text(), "dns_timeout");
    answer = mailbox->answer;
  }
  if (!answer->addresses.empty()) co_return answer;
  co_return failure(answer->overloaded ? Reason::overloaded : Reason::dns_failure,
                    host.text() + ": " + answer->error);
}

}  // namespace sallyport::proxy
