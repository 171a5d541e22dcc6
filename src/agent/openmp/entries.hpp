#pragma once

#include "agent/loader/loaded_library.hpp"

namespace mpisample::agent::openmp {

/// Redirects the entry points of a library that has just been loaded, if it is an OpenMP runtime.
void on_new_library(const LoadedLibrary& library);

}  // namespace mpisample::agent::openmp
