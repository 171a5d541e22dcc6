#include "model/calls/inlining.hpp"

namespace mpisample::model {

std::optional<symbols::InlinedCalls> find_inlined_calls(const Profile& profile, const PatchedLibrary& library,
                                                        const std::set<std::string>& functions) {
    symbols::Options options = profile.selection.symbols;
    options.run_folders = profile.run.folders;
    return symbols::count_inlined_calls(options, library.module, functions);
}

}  // namespace mpisample::model
