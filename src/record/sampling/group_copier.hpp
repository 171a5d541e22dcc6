#pragma once

#include <array>

#include "base/varint.hpp"
#include "channel/groups.hpp"
#include "format/partners.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record {

/// Puts the members of each communicator into the file, once.
class GroupCopier {
public:
    void copy_new(const channel::Groups& groups, SampleLog& log) {
        if (copied_ >= groups.used || log.is_full()) return;
        for (; copied_ < groups.runs.size() && groups.runs[copied_].count != 0; ++copied_) {
            const channel::Groups::Run& run = groups.runs[copied_];
            std::array<std::uint8_t, 40> bytes{};
            std::uint8_t* end = base::put_varint(bytes.data(), run.group);
            end = base::put_varint(end, base::zigzag(run.first));
            end = base::put_varint(end, base::zigzag(run.stride));
            end = base::put_varint(end, run.count);
            log.writer().add_extension(format::partners::members_record, {bytes.data(), end});
            log.spend(bytes.size());
        }
    }

private:
    std::size_t copied_ = 0;
};

}  // namespace mpisample::record
