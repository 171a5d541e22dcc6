#pragma once

// Steps into the calls that a program makes to a library, by rewriting the slots through which it makes them. No name
// is defined and no address that the program can see changes, so dlsym, dladdr, weak references and comparisons of
// function pointers answer as they do without us.

#include <atomic>
#include <span>

namespace mpisample::agent {

struct Import {
    const char* name;  ///< Of a function without floating-point arguments.
    void* replacement;
    /// Starts as null, and is set before the first call can reach the replacement. An import that is bound to another
    /// definition than the first one found is left alone.
    std::atomic<void*>* real;
};

/// Redirects these imports in all libraries, now and as more are loaded. Call it from a constructor. The table has to
/// stay. A library that dlopen loads is met at the program's next dlsym or dlopen, so after its own constructors.
///
/// Some calls always pass by: those of a library to itself, those through a pointer, and those of a library that also
/// takes the function's address.
void redirect_imports(std::span<const Import> table);

}  // namespace mpisample::agent
