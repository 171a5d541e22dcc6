// Two kinds of path are doubtful: that behind a call, which may never return, and that from an indirect jump to code
// which nothing else reaches. Such a path counts only if it leads to a return with the stack as it was at the entry.

#include "derive/flow.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace mpisample::derive {
namespace {

using Flow = arch::Instruction::Flow;

constexpr int deepest_local_call = 3;
constexpr std::size_t most_instructions = 100'000;

Function follow_at_depth(const Text& text, std::uint64_t entry, Work& work, int depth);

bool knows_frame(const FrameState& state) {
    const auto keeps_old_sp = [](const FrameState::Word& word) {
        return word.value.counts_from_entry_sp() && !word.place.counts_from_entry_sp();
    };
    return state.has_return_address() && (std::ranges::any_of(state.registers, &Term::counts_from_entry_sp) ||
                                          std::ranges::any_of(state.words, keeps_old_sp));
}

class Follower {
public:
    Follower(const Text& text, Work& work, int depth) : text_(text), work_(work), depth_(depth) {}

    Function run(std::uint64_t entry) {
        do {
            nodes_.clear();
            behind_call_.clear();
            waiting_.clear();
            must_restart_ = false;
            reach(nullptr, entry, FrameState::at_entry(), false);
            settle();
            if (!must_restart_) reach_cases();
        } while (must_restart_ && work_.budget > 0);
        const auto first = nodes_.find(entry);
        return first != nodes_.end() && !has_stopped() ? prove(first->second) : Function();
    }

private:
    struct Node;
    struct Edge {
        Node* to;
        bool is_doubtful;
        friend bool operator==(const Edge&, const Edge&) = default;
    };
    struct Node {
        arch::Effects effects;
        FrameState before;
        std::uint32_t origin;
        std::vector<Edge> edges{};
        std::vector<Node*> sources{};
        bool returns = false;  ///< Some path from here does.
        bool strays = false;   ///< None does, and one loses the frame.
        bool is_proven = false;
    };

    bool has_stopped() const { return work_.budget <= 0 || nodes_.size() > most_instructions; }

    void reach(Node* from, std::uint64_t address, const FrameState& state, bool is_doubtful) {
        auto found = nodes_.find(address);
        if (found == nodes_.end()) {
            const auto effects = arch::decode_effects(text_.from(address), address);
            if (!effects) return;
            const auto origin = static_cast<std::uint32_t>(Term::first_made + nodes_.size());
            found = nodes_.emplace(address, Node{*effects, state, origin}).first;
            waiting_.insert(address);
        } else {
            FrameState& before = found->second.before;
            const bool both_know = before.sp() != state.sp() && knows_frame(before) && knows_frame(state);
            if (before.meet(state)) waiting_.insert(address);
            // Two frames that cannot both be true meet behind a call, so that call does not return.
            const auto call = both_know ? behind_call_.find(address) : behind_call_.end();
            if (call != behind_call_.end() && !knows_frame(before))
                must_restart_ |= dead_ends_.insert(call->second).second;
        }
        const Edge edge{&found->second, is_doubtful};
        if (from == nullptr || std::ranges::find(from->edges, edge) != from->edges.end()) return;
        from->edges.push_back(edge);
        edge.to->sources.push_back(from);
    }

    void settle() {
        while (!waiting_.empty() && !has_stopped()) {
            --work_.budget;
            const std::uint64_t address = waiting_.extract(waiting_.begin()).value();
            Node& node = nodes_.at(address);
            const arch::Effects& effects = node.effects;
            if (effects.flow == Flow::call) {
                pass_call(node, address);
                continue;
            }
            FrameState after = node.before;
            after.apply(effects, node.origin);
            if (effects.target) reach(&node, *effects.target, after, false);
            const std::uint64_t next = address + effects.length;
            if (effects.flow != Flow::jump && effects.flow != Flow::stop && next != text_.end)
                reach(&node, next, after, false);
        }
    }

    void pass_call(Node& node, std::uint64_t address) {
        const std::uint64_t next = address + node.effects.length;
        const std::optional<std::uint64_t> target = node.effects.target;
        if (dead_ends_.contains(address) || next == text_.end || target == next) return;
        // A call without any frame breaks the ABI's alignment. Either the callee is private, or this was no entry.
        const bool is_frameless = node.before.is_balanced();
        std::optional<std::uint64_t> kept;
        if (target && (is_frameless || (text_.holds(*target) && *target > address))) kept = kept_by(*target);
        if (is_frameless && !kept) return;
        FrameState after = node.before;
        after.return_from_call(kept.value_or(arch::callee_saved_mask), node.origin);
        behind_call_[skip_padding(next)] = address;
        reach(&node, next, after, true);
    }

    /// Nothing unless the callee is proven to return.
    std::optional<std::uint64_t> kept_by(std::uint64_t callee) {
        if (depth_ == deepest_local_call && !work_.callees.contains(callee)) return std::nullopt;
        const auto [known, is_new] = work_.callees.try_emplace(callee);
        if (is_new) {
            const Function function = follow_at_depth(text_, callee, work_, depth_ + 1);
            if (!function.steps.empty()) known->second = function.kept_registers;
        }
        return known->second;
    }

    std::uint64_t skip_padding(std::uint64_t address) {
        for (; work_.budget > 0; --work_.budget) {
            const auto instruction = arch::decode(text_.from(address), address);
            if (!instruction || !instruction->is_padding) break;
            address = instruction->end();
        }
        return address;
    }

    /// The cases of a switch lie in the holes between the instructions that are reached. If the jump is made with a
    /// frame, they may also follow the last one. Such a search has run into the next function once it meets a return
    /// that leaves the frame behind.
    void reach_cases() {
        const auto leaves_frame = [](const auto& entry) {
            return entry.second.effects.leaves && !entry.second.before.is_balanced();
        };
        Node* jump = nullptr;
        for (auto at = nodes_.lower_bound(text_.begin); at != nodes_.end() && !has_stopped(); ++at) {
            Node& node = at->second;
            if (!text_.holds(at->first)) return;
            if (node.effects.flow == Flow::jump && !node.effects.target && !node.effects.leaves &&
                (jump == nullptr || !node.before.is_balanced()))
                jump = &node;
            const auto following = std::next(at);
            const bool is_last = following == nodes_.end() || !text_.holds(following->first);
            const std::uint64_t end = is_last ? text_.end : following->first;
            if (jump == nullptr || end <= at->first + node.effects.length) continue;
            if (is_last && (jump->before.is_balanced() || std::ranges::any_of(nodes_, leaves_frame))) return;
            const std::uint64_t hole = skip_padding(at->first + node.effects.length);
            if (hole >= end) continue;
            reach(jump, hole, jump->before, true);
            settle();
        }
    }

    template <typename Test>
    void spread_backwards(bool Node::*mark, Test starts_at) {
        std::vector<Node*> open;
        for (auto& [address, node] : nodes_) {
            if (!node.returns && starts_at(node)) open.push_back(&node);
        }
        while (!open.empty()) {
            Node& node = *open.back();
            open.pop_back();
            if (node.returns || std::exchange(node.*mark, true)) continue;
            for (Node* source : node.sources) {
                if (mark == &Node::returns || source->effects.flow != Flow::call) open.push_back(source);
            }
        }
    }

    Function prove(Node& entry) {
        spread_backwards(&Node::returns,
                         [](const Node& node) { return node.effects.leaves && node.before.is_balanced(); });
        spread_backwards(&Node::strays, [](const Node& node) { return !knows_frame(node.before); });
        if (!entry.returns) return {};

        Function function;
        function.kept_registers = UINT64_MAX;
        for (std::vector<Node*> open{&entry}; !open.empty();) {
            Node& node = *open.back();
            open.pop_back();
            if (std::exchange(node.is_proven, true)) continue;
            if (node.effects.leaves && node.before.sp().counts_from_entry_sp() && !node.before.is_balanced()) return {};
            if (node.effects.leaves) function.kept_registers &= node.before.kept();
            if (node.effects.flow == Flow::jump && !node.effects.target)
                function.kept_registers &= arch::callee_saved_mask;
            for (const arch::Move& move : std::span(node.effects.moves).first(node.effects.move_count)) {
                if (move.kind == arch::Move::Kind::copy && move.to == arch::sp_register && move.from != move.to)
                    function.frame_registers |= arch::register_bit(move.from);
            }
            for (const Edge& edge : node.edges) {
                if (!edge.is_doubtful || edge.to->returns) open.push_back(edge.to);
            }
        }
        for (auto& [address, node] : nodes_) {
            if (node.is_proven && !node.strays)
                function.steps.emplace(address, Function::Step{node.effects.length, std::move(node.before)});
        }
        return function;
    }

    const Text& text_;
    Work& work_;
    int depth_;
    std::map<std::uint64_t, Node> nodes_;
    std::set<std::uint64_t> waiting_;
    std::map<std::uint64_t, std::uint64_t> behind_call_;  ///< The calls, by the first instruction behind them.
    std::set<std::uint64_t> dead_ends_;                   ///< Calls that do not return.
    bool must_restart_ = false;
};

Function follow_at_depth(const Text& text, std::uint64_t entry, Work& work, int depth) {
    return Follower(text, work, depth).run(entry);
}

}  // namespace

Function follow(const Text& text, std::uint64_t entry, Work& work) {
    return follow_at_depth(text, entry, work, 0);
}

}  // namespace mpisample::derive
