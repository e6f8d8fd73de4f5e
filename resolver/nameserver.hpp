#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.hpp"
#include "resolver/reply.hpp"

namespace boost::asio {
class io_context;
}

namespace sallyport::resolver {

/// One DNS server. It is used only from the thread of its event loop.
class Nameserver {
 public:
  /// Through c-ares. `address` is "IPV4:PORT" or "[IPV6]:PORT", maybe followed by "%INTERFACE".
  static base::Result<std::shared_ptr<Nameserver>> open(boost::asio::io_context& context,
                                                        const std::string& address);
  /// Callbacks of queries that have not ended are dropped.
  virtual ~Nameserver() = default;

  /// Keeps asking a silent server for at least 4.9 s. It never calls back before it returns.
  virtual void query(const std::string& name, RecordType type, std::function<void(Reply)> done) = 0;
};

}  // namespace sallyport::resolver
