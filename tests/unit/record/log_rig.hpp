#pragma once

#include "record/agent_modules.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::test {

/// A channel and a log whose file is never opened. Its bytes are taken from the writer.
struct LogRig {
    static format::Header header() {
        format::Header header;
        header.period = 1000;
        header.event_is_time = true;
        return header;
    }

    record::AgentChannel memory;
    record::ModuleCatalog catalog;
    record::AgentModules modules{memory, catalog};
    record::Announcer announcer{"run", 0, 0};
    record::Storage storage{{}, announcer};
    record::SampleLog log{header(), {.end_ns = 1'000'000'000}, catalog, storage};
};

}  // namespace mpisample::test
