#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox-runner/jail/plan.hpp"

/// The service file: everything that an agent may not choose. See docs/jobs.md.
namespace sallyport::runner {

using Names = std::set<std::string>;

enum class Classification { open, internal, confidential, restricted };

std::string_view name_of(Classification classification);

struct Budget {
  std::uint64_t jobs = 0;
  base::Duration cpu_time{};
};

struct Principal {
  std::string name;
  std::string tenant;
  Names profiles;
  Budget budget{100, std::chrono::hours(1)};
  base::Duration period = std::chrono::hours(1);
  bool disabled = false;
};

struct Input {
  std::string path;
  std::string tenant;
  Classification classification = Classification::restricted;
  Names readers;
  Names recipients;
  /// The proxy roles under which a job may hold this input, unless it is public.
  Names network_roles;
};

/// An operator's validator or scanner.
struct Checker {
  std::vector<std::string> command;
  /// Host files, seen in /check.
  std::vector<std::string> files;
  /// Host paths, seen where they are.
  std::vector<std::string> read;
  base::Duration time = std::chrono::minutes(2);
};

struct Profile {
  /// With its version: "reconcile@1".
  std::string name;
  std::string digest;
  Classification classification = Classification::restricted;
  /// A digest in the catalogue, or empty for Python's standard library alone.
  std::string environment;
  Runtime runtime = Runtime::native;
  /// Its `paths` may hold {tenant}, {principal}, {job} and {input.NAME}.
  std::optional<Network> network;
  Limits limits;
  Budget retry{3, std::chrono::minutes(30)};
  Names recipients;
  base::Duration link_time = std::chrono::hours(24);
  Names inputs;
  /// The inputs that declare columns.
  Names tables;
  /// The result's files, with the most bytes that each may have.
  std::map<std::string, std::uint64_t> files;
  /// The declared tables and files as JSON, for release/inspector.py.
  std::string contract;
  std::optional<Checker> validator;
  std::optional<Checker> scanner;
  std::uint64_t inspection_memory = 2'000'000'000;
  base::Duration inspection_time = std::chrono::minutes(2);
};

struct Retention {
  base::Duration inputs = std::chrono::hours(24);
  base::Duration results = std::chrono::days(7);
  base::Duration records = std::chrono::days(90);
};

struct Service {
  std::string catalogue;
  std::uint64_t max_running = 2;
  std::uint64_t max_waiting = 100;
  std::uint64_t request_bytes = 1'000'000;
  std::uint64_t requests_per_second = 50;
  std::uint64_t input_bytes = 256'000'000;
  Retention retention;
  std::map<std::string, Principal> principals;
  /// Principals' names, by the SHA-256 of a token.
  std::map<std::string, std::string> tokens;
  std::map<std::string, Input> inputs;
  std::map<std::string, Profile> profiles;

  /// Null for one that is unknown or disabled.
  const Principal* principal(const std::string& name) const;
};

/// Relative paths in `text` start from the folder of `path`.
base::Result<Service> parse_service(std::string_view text, const std::string& path);

/// Letters, digits, '.', '_' and '-', starting with a letter or digit: safe as a file name, path segment or
/// label.
bool is_plain_name(std::string_view name);

/// The service file as it is now, so that a revocation needs no signal.
class ServiceSource {
 public:
  explicit ServiceSource(std::string path) : path_(std::move(path)) {}

  /// Throws a Failure while the file is broken: its last good version may grant what has been taken away.
  std::shared_ptr<const Service> current();

 private:
  std::string path_;
  std::mutex mutex_;
  std::string digest_;
  std::shared_ptr<const Service> service_;
};

}  // namespace sallyport::runner
