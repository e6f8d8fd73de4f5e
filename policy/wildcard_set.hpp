#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

namespace sallyport::policy {

/// Patterns of symbols and wildcards, all matched in one pass over a text.
///
/// The wildcards cut a pattern into pieces, and taking the earliest occurrence of each piece in turn finds a
/// match if there is one. One trie finds the occurrences of all pieces. A state is a sequence of pieces that
/// some pattern starts with, and a text reaches it at most once, so a pattern costs time only as far as the
/// text really holds its pieces.
class WildcardSet {
 public:
  using Symbol = std::uint32_t;
  using Id = std::uint32_t;
  /// Every symbol that the text's item at a position counts as. They have to last until the next call.
  using SymbolsAt = std::function<std::span<const Symbol>(std::size_t position)>;

  /// Stands for any run of items, even an empty one. The two values below it are reserved.
  static constexpr Symbol wildcard = UINT32_MAX;

  /// Equal patterns get the same id.
  Id add(std::span<const Symbol> pattern);
  bool empty() const { return states_ == 1; }

  /// The patterns that match the whole of a text of `length` items.
  std::vector<Id> matches(std::size_t length, const SymbolsAt& symbols_at) const;

 private:
  using Node = std::uint32_t;
  using State = std::uint32_t;
  using Transitions = std::unordered_map<State, State>;
  class Progress;

  struct Child {
    Symbol symbol;
    Node node;
  };
  struct TrieNode {
    /// Sorted by symbol.
    std::vector<Child> children;
    /// Where the piece that ends here leads from each state.
    Transitions transitions;
  };

  /// Node 0 is the root of the trie of pieces.
  std::vector<TrieNode> nodes_{1};
  /// State 0 is the start. A pattern's id is its last state.
  State states_ = 1;
};

}  // namespace sallyport::policy
