#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sallyport::runner {

/// Milliseconds since 1970.
using Moment = std::int64_t;

Moment now();

/// What an agent may ask for, and all of it.
struct Request {
  std::string profile;
  std::string code;
  /// Input ids, by the names that the profile gives them.
  std::map<std::string, std::string> inputs;
  std::string recipient;
  std::string workflow;
};

/// SHA-256 digests by file name.
using Digests = std::map<std::string, std::string>;

/// A job as the store keeps it. Nothing in it is the job's own text: that stays in the job's logs.
struct Job {
  struct Event {
    std::string name;
    Moment time = 0;
  };

  std::string id;
  std::string tenant;
  std::string principal;
  /// Without its code, which is in the job's folder.
  Request request;
  std::string profile_digest;
  std::string classification;
  std::string code_digest;
  Digests input_digests;

  std::string state;
  std::string reason;
  /// Written by the service, with nothing in it that the job's code has decided.
  std::string message;
  std::vector<Event> events;
  /// JSON: the host, environment, limits and network that the job was given.
  std::string configuration;
  /// The key of the evidence under which it ran.
  std::string qualification;
  std::int64_t cpu_ms = 0;
  /// What was inspected. For a released job that includes the reviewer's page.
  Digests result_digests;
  std::string link;
  Moment link_expires = 0;

  bool is_active() const { return state == "queued" || state == "running"; }
  bool is_disposed() const { return !events.empty() && events.back().name == "disposed"; }
  /// Whether the agent may read what the job wrote.
  bool shares_text() const { return classification == "public" || classification == "internal"; }
};

/// Where a job's files are.
struct JobFolder {
  std::string path;

  /// The snapshots, the code and the tables made from them: all that `retention.inputs` removes.
  std::string given() const { return path + "/given"; }
  std::string code() const { return given() + "/main.py"; }
  std::string snapshots() const { return given() + "/snapshots"; }
  std::string tables() const { return given() + "/tables"; }
  std::string logs() const { return path + "/logs"; }
  std::string quarantine() const { return path + "/quarantine"; }
};

}  // namespace sallyport::runner
