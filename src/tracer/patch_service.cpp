#include "patch_service.hpp"

#include "mpisample/base/error.hpp"

namespace mpisample::tracer {

std::unique_ptr<record::Extension> make_patch_service(Rules&) {
    throw base::Error("this build cannot trace functions");
}

}  // namespace mpisample::tracer
