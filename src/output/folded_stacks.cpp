#include <algorithm>

#include "output/folded.hpp"

namespace mpisample::output {

FoldedStacks::FoldedStacks() {
    clear();
}

void FoldedStacks::add_tree(const model::StackTree& tree, const std::string& program) {
    Source& source = sources_.emplace_back(Source{&tree, {}, std::vector<Id>(tree.stacks.size()), {}});
    for (const model::Frame& frame : tree.frames) {
        const bool is_renamed = frame.kind == model::FrameKind::program && !program.empty();
        source.names.push_back(names_.number(is_renamed ? program : folded_name(frame)));
    }
}

FoldedStacks::Id FoldedStacks::add(std::size_t tree, model::StackId stack, model::SampleKind kind) {
    auto& [from, names, ids, added] = sources_[tree];
    const std::size_t known = added.size();
    for (; stack != model::root_stack && ids[stack] == 0; stack = from->stacks[stack].caller) added.push_back(stack);
    Id id = ids[stack];
    for (std::size_t index = added.size(); index-- > known;) {
        id = ids[added[index]] = nodes_.add({id, names[from->stacks[added[index]].frame]});
    }
    for (const std::string_view name : model::kind_frames(kind))
        id = nodes_.add({id, names_.number(std::string(name))});
    return id;
}

void FoldedStacks::clear() {
    for (Source& source : sources_) {
        for (const model::StackId stack : source.added) source.ids[stack] = 0;
        source.added.clear();
    }
    nodes_.clear();
    nodes_.add({~std::uint64_t{0}, 0});
}

void FoldedStacks::spell(const std::function<std::optional<std::string>(Id)>& ending,
                         const std::function<void(std::string_view, Id)>& visit) const {
    std::vector<Id> first_callee(size()), next_sibling(size());
    for (Id id = 1; id < size(); ++id) next_sibling[id] = std::exchange(first_callee[nodes_[id].first], id);

    // The lines `f 1`, `f (lib+0x10) 1` and `f;g 1` do not sort in the order of a walk over the tree. So a frame is
    // sorted among its siblings twice: as its own line, and as `f;` for all lines below it. Those stay together, since
    // no name contains a semicolon.
    struct Piece {
        std::string text;
        std::size_t start;
        Id id;
        bool ends_line;
    };
    std::vector<Piece> pending{{"", 0, 0, false}};
    std::string line;
    while (!pending.empty()) {
        const Piece piece = std::move(pending.back());
        pending.pop_back();
        line.resize(piece.start);
        line += piece.text;
        if (piece.ends_line) {
            visit(line, piece.id);
            continue;
        }
        const std::ptrdiff_t older = std::ssize(pending);
        for (Id id = first_callee[piece.id]; id != 0; id = next_sibling[id]) {
            const std::string& name = names_.keys()[nodes_[id].second];
            if (const auto end = ending(id)) pending.push_back({name + *end, line.size(), id, true});
            if (first_callee[id] != 0) pending.push_back({name + ';', line.size(), id, false});
        }
        std::ranges::sort(pending.begin() + older, pending.end(), std::greater<>{}, &Piece::text);
    }
}

}  // namespace mpisample::output
