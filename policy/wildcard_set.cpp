#include "policy/wildcard_set.hpp"

#include <algorithm>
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

  std::vector<Reached> reached_;
  /// Each state's position in `reached_`.
  std::unordered_map<State, std::size_t> ranks_;
  /// For each piece, how many of `reached_` have met it.
  std::unordered_map<Node, std::size_t> offered_;
};

WildcardSet::Id WildcardSet::add(std::span<const Symbol> pattern) {
  State state = 0;
  Node node = 0;
  const auto extend_piece = [&](Symbol symbol) {
    const auto [child, fresh] = children_.try_emplace(edge(node, symbol), transitions_.size());
    if (fresh) transitions_.emplace_back();
    node = child->second;
  };
  const auto finish_piece = [&] {
    const auto [next, fresh] = transitions_[node].try_emplace(state, states_);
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
  std::vector<Partial> partials;
  std::vector<Partial> extended;
  std::vector<Symbol> symbols;
  Progress progress;
  progress.reach(0, 0);

  const std::size_t marked_length = length + 2;
  for (std::size_t position = 0; position < marked_length; ++position) {
    symbols.clear();
    if (position == 0) {
      symbols.push_back(begin_mark);
    } else if (position <= length) {
      symbols_at(position - 1, symbols);
    } else {
      symbols.push_back(end_mark);
    }

    partials.push_back({0, position});
    extended.clear();
    for (const auto [node, start] : partials) {
      for (const Symbol symbol : symbols) {
        const auto child = children_.find(edge(node, symbol));
        if (child == children_.end()) continue;
        extended.push_back({child->second, start});
        const Transitions& transitions = transitions_[child->second];
        if (!transitions.empty()) progress.advance(child->second, transitions, start, position + 1);
      }
    }
    partials.swap(extended);
  }
  return progress.reached_at(marked_length);
}

}  // namespace sallyport::policy
