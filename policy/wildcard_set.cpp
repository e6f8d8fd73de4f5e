#include "policy/wildcard_set.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>

namespace sallyport::policy {
namespace {

// Patterns and texts are wrapped in these, which ties the first and the last piece to the ends.
constexpr WildcardSet::Symbol begin_mark = WildcardSet::wildcard - 1;
constexpr WildcardSet::Symbol end_mark = WildcardSet::wildcard - 2;

}  // namespace

/// The states that one text has reached.
class WildcardSet::Progress {
 public:
  explicit Progress(std::pmr::memory_resource* memory) : reached_(memory), ranks_(memory), offered_(memory) {}

  /// Takes an occurrence of a piece, from `start` up to `end`. They must come in the order of their ends.
  void advance(Node piece, const Transitions& transitions, std::size_t start, std::size_t end) {
    // Only states that were reached before the piece began, and that have not met it yet, can move.
    const auto last = static_cast<std::size_t>(std::ranges::upper_bound(reached_, start, {}, &Reached::at) -
                                               reached_.begin());
    const std::size_t first = std::exchange(offered_[piece], last);
    // Either list can be long, so the shorter one is walked.
    if (last - first <= transitions.size()) {
      for (std::size_t i = first; i < last; ++i) {
        if (const auto found = transitions.find(reached_[i].state); found != transitions.end())
          reach(found->second, end);
      }
      return;
    }
    for (const auto& [from, to] : transitions) {
      const auto rank = ranks_.find(from);
      if (rank != ranks_.end() && rank->second >= first && rank->second < last) reach(to, end);
    }
  }

  void reach(State state, std::size_t position) {
    ranks_.emplace(state, reached_.size());
    reached_.push_back({state, position});
  }

  std::vector<State> reached_at(std::size_t position) const {
    std::vector<State> states;
    for (const Reached& reached : std::ranges::equal_range(reached_, position, {}, &Reached::at))
      states.push_back(reached.state);
    return states;
  }

 private:
  struct Reached {
    State state;
    std::size_t at;
  };

  std::pmr::vector<Reached> reached_;
  /// Each state's position in `reached_`.
  std::pmr::unordered_map<State, std::size_t> ranks_;
  /// For each piece, how many of `reached_` have met it.
  std::pmr::unordered_map<Node, std::size_t> offered_;
};

WildcardSet::Id WildcardSet::add(std::span<const Symbol> pattern) {
  State state = 0;
  Node node = 0;
  const auto extend_piece = [&](Symbol symbol) {
    std::vector<Child>& children = nodes_[node].children;
    const auto place = std::ranges::lower_bound(children, symbol, {}, &Child::symbol);
    if (place != children.end() && place->symbol == symbol) {
      node = place->node;
      return;
    }
    node = static_cast<Node>(nodes_.size());
    children.insert(place, {symbol, node});
    nodes_.emplace_back();
  };
  const auto finish_piece = [&] {
    const auto [next, fresh] = nodes_[node].transitions.try_emplace(state, states_);
    if (fresh) ++states_;
    state = next->second;
    node = 0;
  };

  extend_piece(begin_mark);
  for (const Symbol symbol : pattern) {
    if (symbol != wildcard) {
      extend_piece(symbol);
    } else if (node != 0) {
      finish_piece();
    }
  }
  extend_piece(end_mark);
  finish_piece();
  return state;
}

std::vector<WildcardSet::Id> WildcardSet::matches(std::size_t length, const SymbolsAt& symbols_at) const {
  struct Partial {
    Node node;
    std::size_t start;
  };
  // One path can bring thousands of short texts, which this spares the heap.
  std::array<std::byte, 4096> arena;
  std::pmr::monotonic_buffer_resource memory(arena.data(), arena.size());
  std::pmr::vector<Partial> partials(&memory);
  std::pmr::vector<Partial> extended(&memory);
  Progress progress(&memory);
  progress.reach(0, 0);

  const std::size_t marked_length = length + 2;
  for (std::size_t position = 0; position < marked_length; ++position) {
    const Symbol mark = position == 0 ? begin_mark : end_mark;
    const bool in_text = position > 0 && position <= length;
    const std::span<const Symbol> symbols = in_text ? symbols_at(position - 1) : std::span(&mark, 1);

    partials.push_back({0, position});
    extended.clear();
    for (const auto [node, start] : partials) {
      const std::vector<Child>& children = nodes_[node].children;
      for (const Symbol symbol : symbols) {
        const auto child = std::ranges::lower_bound(children, symbol, {}, &Child::symbol);
        if (child == children.end() || child->symbol != symbol) continue;
        const TrieNode& next = nodes_[child->node];
        if (!next.children.empty()) extended.push_back({child->node, start});
        if (!next.transitions.empty()) progress.advance(child->node, next.transitions, start, position + 1);
      }
    }
    partials.swap(extended);
  }
  return progress.reached_at(marked_length);
}

}  // namespace sallyport::policy
