#include "policy/verdict.hpp"

namespace sallyport::policy {

Verdict decide(const Policy& policy, const Role& role, const Request& request, base::Date today,
               const LocalHost& local, const AddressSource& addresses_of) {
  const auto grant = policy.match(role, request, today);
  if (!grant) return {Decision::deny, grant.error()};
  Verdict verdict{grant->would_deny() == Reason::none ? Decision::allow : Decision::would_deny,
                  {.reason = grant->would_deny(), .rule = std::string(grant->rule())},
                  *grant};

  const Host& host = request.url.authority.host;
  auto addresses = host.address() ? std::vector{*host.address()} : addresses_of(host.text());
  if (!addresses) return verdict;
  verdict.addresses = *std::move(addresses);
  if (const auto judged = policy.judge(*grant, verdict.addresses, local); !judged) {
    verdict.why = judged.error();
    verdict.decision = info(verdict.why.reason).decision;
  }
  return verdict;
}

}  // namespace sallyport::policy
