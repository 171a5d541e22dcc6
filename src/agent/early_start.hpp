#pragma once

namespace mpisample::agent {

/// Whether the agent's constructors run before those of all other libraries. Only one library can ask for that, and
/// before glibc 2.34 libpthread does.
bool has_started_first();

}  // namespace mpisample::agent
