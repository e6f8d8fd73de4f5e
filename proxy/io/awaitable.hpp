#pragma once

#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>

// g++ 12 miscompiles two things: a lambda or aggregate temporary inside a co_await expression is destroyed
// twice, and a co_await in a condition can corrupt the frame. So every co_await is a statement of its own, or
// initialises a variable, and its arguments have names.
namespace sallyport::proxy {

namespace asio = boost::asio;

/// The concrete type, since Asio's polymorphic default costs time and memory in every operation.
using Executor = asio::io_context::executor_type;

template <typename T = void>
using Awaitable = asio::awaitable<T, Executor>;

/// Starts a coroutine that nobody awaits. If it runs out of memory it ends, and the others go on.
void spawn(asio::io_context& context, Awaitable<> coroutine);

}  // namespace sallyport::proxy
