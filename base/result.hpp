#pragma once

#include <cerrno>
#include <concepts>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <variant>

namespace sallyport::base {

/// A failure, worded for the person who has to fix it.
struct Error {
  std::string message;
};

/// "`action`: No such file or directory".
inline Error system_error(std::string_view action, int code = errno) {
  return {std::string(action) + ": " + std::generic_category().message(code)};
}

/// A value, or the reason why there is none.
template <typename T, typename E = Error>
class [[nodiscard]] Result {
 public:
  Result()
    requires std::same_as<T, std::monostate>
  = default;
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(E error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }

  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

  const E& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, E> state_;
};

/// The result of work that yields no value. `return {};` is success.
using Status = Result<std::monostate>;

}  // namespace sallyport::base
