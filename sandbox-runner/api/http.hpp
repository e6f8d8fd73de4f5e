#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/ip.hpp"

namespace sallyport::runner {

struct HttpRequest {
  std::string method;
  std::string target;
  std::string authorization;
  std::string idempotency_key;
  /// Reads the body, which is not touched before. Throws Refused for one that is malformed or past the limit.
  std::function<std::string(std::uint64_t max_bytes)> read_body;
};

struct HttpReply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> fields;
};

/// HTTP/1.1 with a thread for each connection, since admission blocks on the disk, and one request on each.
class HttpServer {
 public:
  struct Options {
    base::Endpoint listen;
    /// PEM files. Without them the server listens on loopback only.
    std::string certificate;
    std::string key;
  };
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  /// Throws a Failure.
  explicit HttpServer(const Options& options);
  HttpServer(const HttpServer&) = delete;
  ~HttpServer();

  std::string url() const;
  /// Returns once `is_done` has said so, and the requests under way are answered.
  void run(const Handler& handler, const std::function<bool()>& is_done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sallyport::runner
