#include "record/patching/plan.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/hash.hpp"
#include "record/patching/displacement.hpp"
#include "record/patching/policy.hpp"
#include "runtimes/libraries.hpp"
#include "unwind/file_tables.hpp"
#include "unwind/row.hpp"

namespace mpisample::record::patching {
namespace {

class Planner {
public:
    Planner(const elf::Image& image, std::string_view file_name)
        : image_(image),
          file_name_(file_name),
          file_tables_(image.file()),
          tables_(file_tables_.tables()),
          functions_(list_functions(image, tables_)),
          module_refusal_(module_refusal(image)) {}

    Plan run(const Chooser& choose) {
        std::vector<bool> is_chosen(functions_.size());
        std::vector<bool> is_read(functions_.size());
        for (std::size_t i = 0; i < functions_.size(); ++i) {
            is_chosen[i] = choose && !is_cold_part(functions_[i]) && choose(names_of(functions_[i], file_name_));
            is_read[i] = begins_catch(functions_[i]);
        }
        if (module_refusal_ != Reason::none) return refuse_all(is_chosen);
        // Any function could jump into a chosen one, so all the module's code must be read. Only __cxa_begin_catch is
        // known not to be jumped into.
        if (std::ranges::count(is_chosen, true) != 0) is_read.assign(functions_.size(), true);
        if (std::ranges::count(is_read, true) == 0) return {};

        findings_ = survey(image_, tables_, functions_, is_read);
        for (std::size_t i = 0; i < functions_.size(); ++i) plan_function(i, is_chosen[i]);
        return std::move(plan_);
    }

private:
    Plan refuse_all(const std::vector<bool>& is_chosen) {
        plan_.refusal = module_refusal_;
        for (std::size_t i = 0; i < functions_.size(); ++i) {
            if (is_chosen[i]) plan_.skipped.push_back({functions_[i].begin, module_refusal_});
        }
        return std::move(plan_);
    }

    void plan_function(std::size_t index, bool is_chosen) {
        const Function& function = functions_[index];
        const bool is_watched = begins_catch(function);
        if (!is_chosen && !is_watched) return;

        const auto fde = tables_ != nullptr ? unwind::find_fde(*tables_, function.begin) : std::nullopt;
        Displacement displacement;
        displacement.refusal = entry_refusal(index, fde);
        if (displacement.refusal == Reason::none) {
            displacement = displace(function, findings_[index], room_of(index), fde && fde->lsda != 0);
        }
        const Reason refusal = displacement.refusal != Reason::none ? displacement.refusal : timing_refusal(index);
        const bool is_timed = is_chosen && refusal == Reason::none;
        if (is_timed) plan_.timed.push_back(function.begin);
        if (is_chosen && !is_timed) plan_.skipped.push_back({function.begin, refusal});

        if (displacement.refusal != Reason::none || (!is_timed && !is_watched)) return;
        add_stub({.function = is_timed ? 1U : 0U,
                  .begins_catch = is_watched,
                  .is_used_by_agent = may_be_used_by_agent(function, file_name_),
                  .has_unwind_rules = fde.has_value()},
                 displacement);
    }

    void add_stub(const StubHeader& header, const Displacement& displacement) {
        const auto header_bytes = std::bit_cast<std::array<std::uint8_t, sizeof header>>(header);
        const std::uint32_t stub = arch::append_stub(plan_, header_bytes, displacement.instructions);
        const base::Bytes original = displacement.original;
        plan_.sites.push_back(
            {displacement.instructions.front().address, base::stable_hash(original.data(), original.size()),
             static_cast<std::uint16_t>(original.size()), displacement.instructions.size() == 1, stub});
    }

    /// Checks that the address is a true function entry. A stub may run only directly after a call, with the return
    /// address on top of the stack and no live data below it.
    Reason entry_refusal(std::size_t index, const std::optional<unwind::Fde>& fde) const {
        const Function& function = functions_[index];
        const Findings& found = findings_[index];
        if (fde) {
            const auto row = unwind::row_at(*tables_, *fde, function.begin);
            if (!row || !unwind::is_entry_state(*row)) return Reason::not_an_entry;
        }
        const bool is_proven = found.is_called || found.is_pointed_at || function.is_exported;
        const bool is_plausible = fde && (!function.symbols.empty() || !found.looks_like_a_part);
        if (!is_proven && !is_plausible) return Reason::not_an_entry;
        return found.is_undecodable ? Reason::undecodable : Reason::none;
    }

    Reason timing_refusal(std::size_t index) const {
        const Reason by_name = name_refusal(functions_[index], file_name_);
        if (by_name != Reason::none) return by_name;
        return findings_[index].needs_its_caller ? Reason::needs_its_caller : Reason::none;
    }

    base::Bytes room_of(std::size_t index) const {
        const base::Bytes code = image_.bytes_at(functions_[index].begin);
        if (index + 1 == functions_.size()) return code;
        return code.first(std::min(code.size(), functions_[index + 1].begin - functions_[index].begin));
    }

    const elf::Image& image_;
    std::string_view file_name_;
    unwind::FileTables file_tables_;
    const unwind::FrameTables* tables_;
    std::vector<Function> functions_;
    Reason module_refusal_;
    std::vector<Findings> findings_;
    Plan plan_;
};

}  // namespace

bool is_available() {
    return arch::obstacle_to_patching() == nullptr;
}

const char* describe(Reason reason) {
    switch (reason) {
        case Reason::none: return "patched";
        case Reason::not_an_entry: return "not a function's entry";
        case Reason::too_short: return "shorter than a jump";
        case Reason::undecodable: return "holds bytes that are not instructions";
        case Reason::jumped_into: return "other code jumps into its first instructions";
        case Reason::loop_at_start: return "a loop returns to its first instructions";
        case Reason::unmovable_instruction: return "its first instructions cannot be moved";
        case Reason::needs_its_caller: return "depends on its return address";
        case Reason::indirect_function: return "an IFUNC, whose code is chosen at run time";
        case Reason::used_by_tracer: return "the loader or the tracer relies on it";
        case Reason::special_convention: return "does not call and return in the usual way";
        case Reason::relocated_code: return "the loader rewrites this library's code";
        case Reason::code_changed: return "something else has changed its code";
        case Reason::no_room_nearby: return "no free memory within 2 GB of the library";
        case Reason::not_writable: return "the system forbids changing code";
        case Reason::shadow_stack: return "the process has a hardware shadow stack";
        case Reason::walks_its_stacks: return "holds a language runtime that walks its own stacks";
        case Reason::thread_running: return "another thread may have been running it";
    }
    return "unknown reason";
}

PlanHeader Plan::header() const {
    PlanHeader header{.chosen = timed.size() + skipped.size(),
                      .lowest_target = sites.empty() ? 0 : sites.front().address,
                      .highest_target = sites.empty() ? 0 : sites.back().address,
                      .code_size = static_cast<std::uint32_t>(code.size()),
                      .mark_count = static_cast<std::uint32_t>(marks.size()),
                      .site_count = static_cast<std::uint32_t>(sites.size()),
                      .fixup_count = static_cast<std::uint32_t>(fixups.size())};
    for (const Fixup& fixup : fixups) {
        // Signed, because an operand may point just before the module.
        header.lowest_target = std::min<std::int64_t>(header.lowest_target, fixup.target);
        header.highest_target = std::max<std::int64_t>(header.highest_target, fixup.target);
    }
    return header;
}

Plan make_plan(const elf::Image& image, std::string_view file_name, const Chooser& choose) {
    if (!choose && !may_begin_catch(image)) return {};
    return Planner(image, file_name).run(choose);
}

}  // namespace mpisample::record::patching
