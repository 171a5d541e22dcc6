#pragma once

// From the stacks of many files to the named stacks of a Profile, by way of one tree of addresses.

#include <optional>
#include <string>
#include <vector>

#include "base/pair_table.hpp"
#include "model/code_names.hpp"
#include "model/profile.hpp"

namespace mpisample::model {

/// Stacks of addresses, from all files. A node's id is greater than its caller's.
class AddressTree {
public:
    using Id = std::uint32_t;
    static constexpr Id root = 0;

    /// In place of a module, these say that the address is the number of a program, or a base::Truncation.
    static constexpr CodeNames::ModuleIndex program_mark = ~0U, truncation_mark = ~1U;

    struct Node {
        Id caller = root;
        CodeNames::ModuleIndex module = 0;
        std::uint64_t address = 0;
    };

    AddressTree() { table_.add({~std::uint64_t{0}, 0}); }

    Id add(const Node& node) { return table_.add(key_of(node)); }
    std::optional<Id> find(const Node& node) const { return table_.find(key_of(node)); }
    Id size() const { return table_.size(); }

    Node operator[](Id id) const {
        return {base::high_half(table_[id].first), base::low_half(table_[id].first), table_[id].second};
    }

private:
    static base::PairTable::Pair key_of(const Node& node) {
        return {base::join_halves(node.caller, node.module), node.address};
    }

    base::PairTable table_;
};

class StackMap {
public:
    /// The size of `programs` for one that is not among them.
    std::size_t program_number(const std::string& name) const {
        return std::ranges::find(programs, name) - programs.begin();
    }

    /// Names all of `code`, and fills in the profile's frames and stacks from `tree`. Calls need lines for their sites.
    void name_stacks(Profile& profile, bool has_calls);

    StackId named(AddressTree::Id id) const { return named_[id]; }

    AddressTree tree;
    CodeNames code;  ///< Of samples and of traced calls.
    std::vector<std::string> programs;
    std::vector<std::uint64_t> running;  ///< By id in `tree`: the weight in user code, over all ranks.

    /// See format::CallTarget.
    std::map<std::pair<CodeNames::ModuleIndex, std::uint64_t>, std::uint64_t> call_targets;

private:
    std::vector<StackId> named_;
};

/// Finds one file's stacks in an AddressTree. `Place` gives the number of each module(), program() and node().
template <typename Place>
class FileStacks {
public:
    FileStacks(const format::Contents& contents, Place place)
        : contents_(contents),
          place_(place),
          modules_(contents.modules.size(), unknown),
          programs_(contents.threads.size(), unknown),
          placed_(contents.stacks.size()) {}

    AddressTree::Id operator()(format::ThreadId thread, format::StackId stack) {
        const AddressTree::Id program = programs_[thread] != unknown ? programs_[thread] : place_program(thread);
        return placed_[stack].program == program ? placed_[stack].id : place_stack(program, stack);
    }

private:
    static constexpr std::uint32_t unknown = ~0U;

    /// A stack of the file has one id under each program. Only the latest is remembered.
    struct Placed {
        AddressTree::Id program = unknown;
        AddressTree::Id id = AddressTree::root;
    };

    AddressTree::Id place_program(format::ThreadId thread) {
        const std::uint64_t number = place_.program(contents_.threads[thread].program);
        return programs_[thread] = place_.node({AddressTree::root, AddressTree::program_mark, number});
    }

    AddressTree::Id place_stack(AddressTree::Id program, format::StackId stack) {
        for (; placed_[stack].program != program; stack = contents_.stacks[stack].caller) {
            unplaced_.push_back(stack);
            if (contents_.stacks[stack].is_root()) break;
        }
        AddressTree::Id id = placed_[stack].program == program ? placed_[stack].id : program;
        for (; !unplaced_.empty(); unplaced_.pop_back()) {
            id = extend(id, contents_.stacks[unplaced_.back()]);
            placed_[unplaced_.back()] = {program, id};
        }
        return id;
    }

    AddressTree::Id extend(AddressTree::Id caller, const format::StackNode& node) {
        if (node.is_root()) {
            if (node.truncation == base::Truncation::none) return caller;
            return place_.node({caller, AddressTree::truncation_mark, static_cast<std::uint64_t>(node.truncation)});
        }
        const format::Module& module = contents_.modules[node.module];
        if (modules_[node.module] == unknown) modules_[node.module] = place_.module(module);
        // Anonymous code has one name, and addresses that differ from rank to rank.
        return place_.node(
            {caller, modules_[node.module], module.kind == format::ModuleKind::anonymous ? 0 : node.address});
    }

    const format::Contents& contents_;
    Place place_;
    std::vector<CodeNames::ModuleIndex> modules_;
    std::vector<AddressTree::Id> programs_;
    std::vector<Placed> placed_;
    std::vector<format::StackId> unplaced_;
};

}  // namespace mpisample::model
