#include "agent/libc/newer.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>

namespace mpisample::agent {
namespace {

NewerFunctions newer_functions;
std::atomic<bool> newer_functions_found;

template <int Failure, typename... Arguments>
int unimplemented(Arguments... /*unused*/) {
    errno = ENOSYS;
    return Failure;
}

template <int Failure, typename... Arguments>
void find_newer(int (*&pointer)(Arguments...), const char* name) {
    void* const found = dlsym(RTLD_NEXT, name);
    if (found == nullptr) dlerror();
    pointer = found != nullptr ? reinterpret_cast<int (*)(Arguments...)>(found) : unimplemented<Failure, Arguments...>;
}

[[gnu::noinline]] void find_newer_functions() {
    const int saved_errno = errno;
    find_newer<-1>(newer_functions.epoll_pwait2, "epoll_pwait2");
    find_newer<-1>(newer_functions.execveat, "execveat");
    find_newer<ENOSYS>(newer_functions.pthread_attr_getsigmask_np, "pthread_attr_getsigmask_np");
    find_newer<-1>(newer_functions.sem_clockwait, "sem_clockwait");
    find_newer<c11_error>(newer_functions.thrd_create, "thrd_create");
    find_newer<-2>(newer_functions.thrd_sleep, "thrd_sleep");
    errno = saved_errno;
}

}  // namespace

const NewerFunctions& newer() {
    if (!newer_functions_found.load(std::memory_order_acquire)) {
        find_newer_functions();
        newer_functions_found.store(true, std::memory_order_release);
    }
    return newer_functions;
}

}  // namespace mpisample::agent
