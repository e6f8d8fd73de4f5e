#include <sstream>

#include "policy/import/import.hpp"
#include "policy/load/load.hpp"
#include "policy/review/replay.hpp"
#include "policy/review/suggest.hpp"
#include "target.hpp"

namespace sallyport::fuzz {
namespace {

/// Text from an import or a log must not become syntax, or an entry that opens an internal address.
void require_harmless(const std::string& written) {
  const policy::PolicyText text{"fuzz.yaml", written};
  const auto loaded = policy::load_texts({&text, 1});
  require(static_cast<bool>(loaded), "what we write is a policy");
  for (const policy::Role& role : (*loaded)->roles()) {
    for (const auto& [key, entries] : role.hosts) {
      const auto address = base::IpAddress::parse(key);
      require(!address || policy::reserved_as(policy::effective_address(*address, {})).empty(),
              "no entry is a reserved address");
    }
  }
}

}  // namespace

void exercise(std::string_view input) {
  for (const policy::Importer importer :
       {policy::import_smokescreen, policy::import_squid, policy::import_srt}) {
    if (const auto imported = importer(input, "fuzz")) require_harmless(imported->text);
  }

  static const policy::LoadResult any_host = policy::allow_any_public_host();
  std::istringstream log{std::string(input)};
  policy::Suggester suggester;
  policy::Replay replay(**any_host, {});
  const auto read = policy::read_audit_log(log, "fuzz", [&](const policy::AuditEntry& entry) {
    suggester.add(entry);
    replay.add(entry);
    return suggester.size();
  });
  if (read) require_harmless(suggester.to_yaml());
}

}  // namespace sallyport::fuzz
