#include <map>

#include "analysis/mpi_state/frame_facts.hpp"
#include "analysis/openmp/teams.hpp"

namespace mpisample::analysis {

/// Goes through the stacks from the outside in. An inner frame's state replaces an outer one's, which comes to the
/// same as searching from the leaf upwards.
class MpiStacks::Builder {
public:
    Builder(const Profile& profile, MpiStacks& result) : profile_(profile), result_(result) {
        for (const Frame& frame : profile.frames) frames_.push_back(facts_of(frame));
        // Where no driver runs, a name like a GPU's call is the program's own.
        if (std::ranges::count(frames_, Library::gpu, &FrameFacts::library) == 0) {
            for (FrameFacts& facts : frames_) facts.gpu_role.reset();
        }
        find_fortran_io();
        result.calls_ = {std::string(unnamed_call)};
        result.roles_ = {CallRole::ordinary};
        result.stacks_.resize(profile.stacks.size());
        gpu_roles_.resize(profile.stacks.size());
        for (StackId stack = 1; stack < profile.stacks.size(); ++stack) result.stacks_[stack] = classify(stack);
    }

private:
    using Library = runtimes::LibraryKind;

    StackId caller(StackId stack) const { return profile_.stacks[stack].caller; }
    const Frame& frame(StackId stack) const { return profile_.frames[profile_.stacks[stack].frame]; }
    const FrameFacts& rules_for(StackId stack) const { return frames_[profile_.stacks[stack].frame]; }

    /// Tail calls remove the named entry points of Fortran's I/O statements from the stack. In a stripped runtime only
    /// nameless frames remain. So one is marked as I/O if some stack shows it leading to a number conversion, a read or
    /// a write.
    void find_fortran_io() {
        for (StackId stack = 1; stack < profile_.stacks.size(); ++stack) {
            if (!rules_for(stack).converts_text && !rules_for(stack).on_stream) continue;
            StackId outermost = stack;
            while (caller(outermost) != root_stack && rules_for(caller(outermost)).is_nameless_fortran)
                outermost = caller(outermost);
            if (outermost != stack) frames_[profile_.stacks[outermost].frame].on_file = true;
        }
    }

    Facts classify(StackId stack) {
        Facts facts = result_.stacks_[caller(stack)];
        if (frame(stack).is_marker()) return {};
        facts.kernel = frame(stack).kernel;
        if (facts.entry == root_stack) {
            if (facts.gpu_entry != root_stack && is_gpu_callback(stack, facts)) facts = {};
            if (!enters_mpi(stack)) {
                const bool in_gpu = facts.gpu_entry != root_stack || rules_for(stack).gpu_role;
                return in_gpu ? inside_gpu(stack, facts) : outside_mpi(stack, facts);
            }
            if (facts.gpu_entry != root_stack) facts = {};
            facts.entry = stack;
            facts.state = State::mpi_other;
            if (is_called_by_system(stack)) facts.role = CallRole::background;
        }
        name_call(stack, facts);
        if (const auto state = state_in_mpi(stack, facts)) facts.state = *state;
        return facts;
    }

    bool enters_mpi(StackId stack) const {
        const FrameFacts& own = rules_for(stack);
        if (own.library == Library::mpi || (own.call && own.call->binding)) return true;
        return own.library == Library::support && rules_for(caller(stack)).library == Library::system;
    }

    bool is_called_by_system(StackId stack) const {
        return frame(caller(stack)).kind == FrameKind::code && rules_for(caller(stack)).library == Library::system;
    }

    /// A truncated stack that has only system libraries' frames may also come from MPI, so its state stays unknown.
    Facts outside_mpi(StackId stack, Facts facts) const {
        if (rules_for(stack).on_file || facts.state == State::io) {
            facts.state = rules_for(stack).on_stream ? State::compute : State::io;
            return facts;
        }
        const bool is_outermost = frame(caller(stack)).kind == FrameKind::program && !frame(stack).kernel;
        if (is_outermost || rules_for(stack).library != Library::system) facts.state = State::compute;
        if (is_openmp_label(frame(stack))) facts.state = State::openmp_wait;
        return facts;
    }

    /// A driver's own threads also run callbacks of the program's, which are no GPU time.
    bool is_gpu_callback(StackId stack, const Facts& facts) const {
        return facts.is_drivers_thread && rules_for(stack).library == Library::own && !rules_for(stack).gpu_role &&
               frame(stack).kind == FrameKind::code && frame(stack).name_kind == symbols::NameKind::symbol;
    }

    /// The outermost API function names the call. Inner ones may refine what it is doing.
    Facts inside_gpu(StackId stack, Facts facts) {
        const FrameFacts& own = rules_for(stack);
        if (facts.gpu_entry == root_stack) {
            facts.gpu_entry = stack;
            facts.is_drivers_thread = is_called_by_system(stack) && own.gpu_call.empty();
            facts.call = call_index(std::string(unnamed_gpu_call), CallRole::ordinary);
        }
        if (!own.gpu_call.empty() && !facts.is_drivers_thread && result_.calls_[facts.call] == unnamed_gpu_call)
            facts.call = call_index(own.gpu_call, CallRole::ordinary);
        const GpuRole outer = facts.gpu_entry == stack ? GpuRole::other : gpu_roles_[caller(stack)];
        const GpuRole role = gpu_roles_[stack] =
            facts.is_drivers_thread ? GpuRole::other : std::max(outer, own.gpu_role.value_or(outer));
        facts.launches_kernel = role == GpuRole::launches;
        facts.state = role == GpuRole::waits                                 ? State::gpu_wait
                      : role == GpuRole::launches || role == GpuRole::queues ? State::gpu_launch
                                                                             : State::gpu_other;
        return facts;
    }

    /// The outermost frame that names a call decides.
    void name_call(StackId stack, Facts& facts) {
        const auto& call = rules_for(stack).call;
        facts.binding = false;
        if (!call) return;
        const bool is_background = facts.role == CallRole::background && facts.entry != stack;
        if (facts.call == 0 && !is_background) {
            const bool follows_cut = frame(caller(facts.entry)).kind == FrameKind::truncated;
            const bool certain = !call->guessed && (call->binding || (facts.entry == stack && !follows_cut));
            facts.call = call_index(certain ? call->name : call->name + '?', call->role);
            facts.role = call->role;
            if (call->role == CallRole::waiting) facts.state = State::mpi_wait;
        }
        facts.binding = call->binding && call->name == result_.calls_[facts.call];
    }

    std::optional<State> state_in_mpi(StackId stack, const Facts& facts) const {
        const FrameFacts& own = rules_for(stack);
        if (own.state) return own.state;
        if (facts.role == CallRole::reduction && is_callback(stack, facts.entry)) return State::mpi_reduce;
        return std::nullopt;
    }

    bool is_callback(StackId stack, StackId entry) const {
        return rules_for(entry).library == Library::mpi && frame(stack).module == frame(caller(entry)).module;
    }

    std::uint32_t call_index(const std::string& name, CallRole role) {
        const auto [place, is_new] = call_indices_.try_emplace(name, result_.calls_.size());
        if (is_new) result_.calls_.push_back(name), result_.roles_.push_back(role);
        return place->second;
    }

    const Profile& profile_;
    MpiStacks& result_;
    std::vector<FrameFacts> frames_;
    std::vector<GpuRole> gpu_roles_;  ///< By stack.
    std::map<std::string, std::uint32_t> call_indices_;
};

MpiStacks::MpiStacks(const Profile& profile) {
    const Builder builder(profile, *this);
}

State MpiStacks::state(const Count& count) const {
    if (count.kind == SampleKind::lost) return State::unknown;
    const Facts& facts = stacks_[count.stack];
    const bool asleep = count.kind == SampleKind::blocked;
    if (facts.state == State::io) return State::io;
    // A launch sleeps only when the GPU's queue is full.
    if (facts.gpu_entry != root_stack)
        return asleep && facts.state == State::gpu_launch ? State::gpu_wait : facts.state;
    if (facts.entry == root_stack) return asleep && facts.state != State::openmp_wait ? State::blocked : facts.state;
    switch (facts.role) {
        case CallRole::start_up:
        case CallRole::shut_down:
        case CallRole::background: return State::mpi_other;
        case CallRole::file: return State::io;
        default: return asleep ? State::mpi_wait : facts.state;
    }
}

}  // namespace mpisample::analysis
