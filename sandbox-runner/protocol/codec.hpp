#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

/// Turns the protocol's types into bytes and back. A struct lists its members in `fields`, unless it has
/// none. The runner and init are built together, so nothing is versioned.
namespace sallyport::runner::protocol {

template <typename T>
concept Scalar = std::is_scalar_v<T>;

template <typename T>
concept Record = std::is_class_v<T>;

class Writer {
 public:
  void operator()(auto&... values) { (put(values), ...); }
  std::string bytes;

 private:
  void put(Scalar auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <typename T>
  void put(std::vector<T>& items) {
    put(items.size());
    for (T& item : items) put(item);
  }
  template <typename... Types>
  void put(std::variant<Types...>& choice) {
    put(static_cast<std::uint8_t>(choice.index()));
    std::visit(*this, choice);
  }
  template <Record T>
  void put(T& record) {
    if constexpr (!std::is_empty_v<T>) record.fields(*this);
  }
};

/// Never reads or allocates out of proportion to its input, which a gVisor guest may have written.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  void operator()(auto&... values) { (get(values), ...); }
  /// Whether the input was exactly what was read from it.
  bool complete() const { return valid_ && rest_.empty(); }

 private:
  std::string_view take(std::size_t size) {
    valid_ = valid_ && size <= rest_.size();
    const std::string_view part = rest_.substr(0, valid_ ? size : 0);
    rest_.remove_prefix(part.size());
    return part;
  }
  template <Scalar T>
  T next() {
    T value{};
    const std::string_view part = take(sizeof value);
    if (valid_) std::memcpy(&value, part.data(), part.size());
    return value;
  }

  template <Scalar T>
  void get(T& value) {
    value = next<T>();
  }
  void get(bool& value) {
    const auto byte = next<std::uint8_t>();
    valid_ = valid_ && byte <= 1;
    value = byte == 1;
  }
  void get(std::string& text) { text = take(next<std::size_t>()); }
  template <typename T>
  void get(std::vector<T>& items) {
    for (auto left = next<std::size_t>(); left > 0 && valid_; --left) get(items.emplace_back());
  }
  template <typename... Types>
  void get(std::variant<Types...>& choice) {
    get_alternative<0>(choice, next<std::uint8_t>());
  }
  template <Record T>
  void get(T& record) {
    if constexpr (!std::is_empty_v<T>) record.fields(*this);
  }

  template <std::size_t candidate, typename Variant>
  void get_alternative(Variant& choice, std::size_t index) {
    if constexpr (candidate == std::variant_size_v<Variant>) {
      valid_ = false;
    } else if (index == candidate) {
      get(choice.template emplace<candidate>());
    } else {
      get_alternative<candidate + 1>(choice, index);
    }
  }

  std::string_view rest_;
  bool valid_ = true;
};

template <typename T>
std::string encode(T value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

template <typename T>
std::optional<T> decode(std::string_view bytes) {
  T value;
  Reader reader(bytes);
  reader(value);
  if (!reader.complete()) return std::nullopt;
  return value;
}

}  // namespace sallyport::runner::protocol
