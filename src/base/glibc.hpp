#pragma once

#include <gnu/libc-version.h>

namespace mpisample::base {

/// The number that the text begins with, or 0.
inline int leading_digits(const char* text) {
    int number = 0;
    for (; *text >= '0' && *text <= '9'; ++text) number = 10 * number + *text - '0';
    return number;
}

/// The N of the glibc 2.N that this process runs with, which may be newer than the one it was built with.
inline int glibc_release() {
    return leading_digits(gnu_get_libc_version() + sizeof "2." - 1);
}

}  // namespace mpisample::base
