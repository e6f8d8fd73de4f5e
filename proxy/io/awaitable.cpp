#include "proxy/io/awaitable.hpp"

#include <boost/asio/co_spawn.hpp>

namespace sallyport::proxy {

void spawn(asio::io_context& context, Awaitable<> coroutine) {
  asio::co_spawn(context.get_executor(), std::move(coroutine), [](const std::exception_ptr& error) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): unwinding has closed its connection.
    }
  });
}

}  // namespace sallyport::proxy
