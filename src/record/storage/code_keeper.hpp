#pragma once

#include <map>
#include <vector>

#include "format/writer.hpp"
#include "record/sampling/module_catalog.hpp"

namespace mpisample::record {

/// Copies the machine code of the hottest functions into the rank's file, so that their loops can be analysed even
/// after the program has been rebuilt. MPI and the language runtimes are left out.
class CodeKeeper {
public:
    explicit CodeKeeper(ModuleCatalog& catalog) : catalog_(catalog) {}

    /// `frame` is a sample's innermost frame. Its module must already be defined in the file.
    void add_sample(base::PackedFrame frame) { unsorted_.push_back(frame); }

    /// Writes the functions that have reached 1% of the samples, within `room_bytes`.
    void write_hot(format::Writer& writer, std::uint64_t room_bytes);

private:
    struct Function {
        std::uint64_t end = 0, samples = 0;
        bool is_settled = false;  ///< It has been written, or never will be.
    };
    using Functions = std::map<std::pair<std::uint32_t, std::uint64_t>, Function>;  ///< By module and start.

    Functions::iterator function_at(base::PackedFrame frame);

    ModuleCatalog& catalog_;
    std::vector<base::PackedFrame> unsorted_;
    Functions functions_;
    std::uint64_t samples_ = 0, bytes_left_ = 512 << 10;
};

}  // namespace mpisample::record
