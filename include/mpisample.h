/* Named regions for mpisample, in C and C++. There is nothing to link, and without mpisample the calls do nothing.
 *
 *     mpisample_region_begin("solve");
 *     ...
 *     mpisample_region_end("solve");
 *
 * Define MPISAMPLE_DISABLE to compile the calls away.
 */
#ifndef MPISAMPLE_H
#define MPISAMPLE_H

#if defined(__linux__) && defined(__GNUC__) && !defined(MPISAMPLE_DISABLE)

#include <errno.h>
#include <stddef.h>

/* Weak, because before glibc 2.34 these are in libdl. A program without them records no regions. */
static void* mpisample_detail_dlsym(void* handle, const char* name) __attribute__((weakref("dlsym")));
static char* mpisample_detail_dlerror(void) __attribute__((weakref("dlerror")));

typedef void (*mpisample_detail_function)(int annotation, const char* name, size_t length);

static __inline__ void mpisample_detail_nothing(int annotation, const char* name, size_t length) {
    (void)annotation;
    (void)name;
    (void)length;
}

static __inline__ mpisample_detail_function mpisample_detail_find(void) {
    const int saved_errno = errno;
    mpisample_detail_function function = mpisample_detail_nothing;
    if (mpisample_detail_dlsym && mpisample_detail_dlerror) {
        void* address = mpisample_detail_dlsym(NULL, "mpisample_annotate_v1"); /* NOLINT: this is C too */
        if (address) __builtin_memcpy(&function, &address, sizeof function);
        if (!address) mpisample_detail_dlerror();
    }
    errno = saved_errno;
    return function;
}

static __inline__ void mpisample_detail_annotate(int annotation, const char* name) {
    static mpisample_detail_function found;
    mpisample_detail_function function = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!function) {
        function = mpisample_detail_find();
        __atomic_store_n(&found, function, __ATOMIC_RELAXED);
    }
    if (name && function != mpisample_detail_nothing) function(annotation, name, __builtin_strlen(name));
}

#else

static __inline__ void mpisample_detail_annotate(int annotation, const char* name) {
    (void)annotation;
    (void)name;
}

#endif

/* Begins a region on the calling thread. The first 255 bytes of the name count, and are copied. */
static __inline__ void mpisample_region_begin(const char* name) {
    mpisample_detail_annotate(1, name);
}

/* Ends the calling thread's innermost region of that name. */
static __inline__ void mpisample_region_end(const char* name) {
    mpisample_detail_annotate(2, name);
}

/* Stops sampling and tracing in the whole process, until mpisample_resume(). Pauses do not nest. */
static __inline__ void mpisample_pause(void) {
    mpisample_detail_annotate(3, "");
}

static __inline__ void mpisample_resume(void) {
    mpisample_detail_annotate(4, "");
}

#ifdef __cplusplus
extern "C++" {
namespace mpisample {

/* A region that lasts as long as this object. So must the name. */
class Region {
public:
    explicit Region(const char* name) : name_(name) { mpisample_region_begin(name_); }
    ~Region() { mpisample_region_end(name_); }

private:
    Region(const Region&);
    Region& operator=(const Region&);
    const char* name_;
};

} /* namespace mpisample */
}
#endif

#endif
