#include "proxy/server/configuration.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "policy/load/load.hpp"

namespace sallyport::proxy {

base::Result<Snapshot> Configuration::load() {
  // Taken first, so that an edit during the load is noticed afterwards.
  if (options_.watch) loaded_ = fingerprint();
  auto policy =
      options_.policy.empty() ? policy::allow_hosts(options_.allow) : policy::load_path(options_.policy);
  if (!policy) return policy.error();

  std::vector<std::string> files;
  for (const policy::Role& role : (*policy)->roles()) {
    for (const policy::Terms& terms : role.settings) {
      if (terms.inject && terms.inject->source == policy::Injection::Source::file)
        files.push_back(terms.inject->location);
    }
  }
  const bool first = seen_.empty();
  secret_files_ = std::move(files);
  if (options_.watch && first) seen_ = loaded_ = fingerprint();

  auto snapshot = maker_.make(*std::move(policy));
  if (!snapshot || options_.listen_tls.empty()) return snapshot;
  auto listener = ListenerTls::load(options_.tls);
  if (!listener) return listener.error();
  snapshot->listener = *std::move(listener);
  return snapshot;
}

bool Configuration::changed() {
  // A file that is still being written could be a valid policy without its deny list.
  const std::string earlier = std::exchange(seen_, fingerprint());
  return seen_ != loaded_ && seen_ == earlier;
}

std::string Configuration::fingerprint() const {
  std::set<std::string> paths{options_.tls.certificate, options_.tls.key, options_.tls.client_ca,
                              options_.tls.client_crl, options_.policy};
  paths.insert(secret_files_.begin(), secret_files_.end());
  std::error_code error;
  for (std::filesystem::directory_iterator entry(options_.policy, error), end; !error && entry != end;
       entry.increment(error)) {
    if (base::to_lower(entry->path().extension().string()) == ".yaml") paths.insert(entry->path());
  }
  // stat follows links, so swapping one, as Kubernetes does, shows as another inode.
  std::string text = "files";
  for (const std::string& path : paths) {
    struct stat file{};
    if (::stat(path.c_str(), &file) != 0 || S_ISDIR(file.st_mode)) continue;
    text += path;
    for (const auto number :
         std::initializer_list<std::int64_t>{static_cast<std::int64_t>(file.st_ino), file.st_size,
                                             file.st_ctim.tv_sec, file.st_ctim.tv_nsec}) {
      text += ' ' + std::to_string(number);
    }
  }
  return text;
}

bool inspects(const policy::Policy& policy) {
  return std::ranges::any_of(policy.roles(), [](const policy::Role& role) {
    return std::ranges::any_of(role.settings, &policy::Terms::inspect);
  });
}

std::optional<base::Date> next_expiry(const policy::Policy& policy, base::Date today) {
  std::optional<base::Date> next;
  for (const policy::Role& role : policy.roles()) {
    for (const policy::Terms& terms : role.settings) {
      if (terms.expires && *terms.expires >= today)
        next = std::min(*terms.expires, next.value_or(base::Date::max()));
    }
  }
  return next;
}

}  // namespace sallyport::proxy
