#include "proxy/path/lookup.hpp"

namespace sallyport::proxy {
namespace {

using policy::Reason;
using policy::Refusal;
using resolver::AnswerPtr;

/// Only the asker's thread touches it. The answer may come after the asker has gone.
struct Mailbox {
  Waiter* asker;
  AnswerPtr answer;
};

void ask(resolver::Resolver& resolver, const std::string& name, const std::shared_ptr<Mailbox>& mailbox) {
  resolver.resolve(name, 0, [mailbox, loop = &mailbox->asker->loop()](const AnswerPtr& answer) {
    loop->post([mailbox, answer] {
      mailbox->answer = answer;
      if (mailbox->asker != nullptr) mailbox->asker->wake();
    });
  });
}

}  // namespace

Task<base::Result<AnswerPtr, Refusal>> look_up(Services& services, Waiter& waiter, const policy::Host& host,
                                               TimePoint deadline) {
  if (const auto& address = host.address())
    co_return std::make_shared<const resolver::Answer>(resolver::Answer{{*address}});
  const TimePoint start = Clock::now();
  AnswerPtr answer = services.resolver->cached(host.text(), start);
  if (answer) {
    services.metrics.count_dns_cache_hit();
  } else {
    const auto mailbox = std::make_shared<Mailbox>(Mailbox{&waiter});
    ask(*services.resolver, host.text(), mailbox);
    bool in_time = true;
    while (in_time && !mailbox->answer) in_time = co_await waiter.wait(deadline);
    mailbox->asker = nullptr;
    services.metrics.count_dns_lookup(Clock::now() - start);
    if (!in_time) co_return Refusal{waiter.why(), "while looking up " + host.text()};
    answer = mailbox->answer;
  }
  if (!answer->addresses.empty()) co_return answer;
  co_return Refusal{answer->overloaded ? Reason::overloaded : Reason::dns_failure,
                    host.text() + ": " + answer->error};
}

}  // namespace sallyport::proxy
