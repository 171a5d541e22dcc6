#include "base/error.hpp"
#include "output/otf2/otf2.hpp"

namespace mpisample::output {

void export_otf2(const model::Profile& /*profile*/, const std::string& /*folder*/) {
    throw base::Error(
        "this build cannot write OTF2; install libotf2 3.0 or later (Debian: libopen-trace-format2-dev) and build "
        "mpisample again, or use --format perfetto");
}

}  // namespace mpisample::output
