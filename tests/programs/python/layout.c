/* Prints the row of src/runtimes/python_layouts.hpp for the Python whose headers it is compiled with. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#include <stddef.h>

#define AT(type, field) (int)offsetof(type, field)

static void group(int count, const int* offsets, const char* end) {
    for (int i = 0; i < count; i++) printf("%s%d", i == 0 ? "{" : ", ", offsets[i]);
    printf("}%s", end);
}
#define GROUP(end, ...) group(sizeof((int[]){__VA_ARGS__}) / sizeof(int), (int[]){__VA_ARGS__}, end)

static void print_lists(void) {
#if PY_MINOR_VERSION >= 13
    GROUP(", ", AT(_PyRuntimeState, debug_offsets.runtime_state.interpreters_head),
          AT(_PyRuntimeState, debug_offsets.interpreter_state.next),
          AT(_PyRuntimeState, debug_offsets.interpreter_state.threads_head));
#elif PY_MINOR_VERSION >= 11
    GROUP(", ", AT(_PyRuntimeState, interpreters.head), AT(PyInterpreterState, next),
          AT(PyInterpreterState, threads.head));
#else
    GROUP(", ", AT(_PyRuntimeState, interpreters.head), AT(PyInterpreterState, next),
          AT(PyInterpreterState, tstate_head));
#endif
}

static void print_thread(void) {
#if PY_MINOR_VERSION >= 15
    const int top = AT(PyThreadState, current_frame), base = AT(_PyThreadStateImpl, base_frame);
#elif PY_MINOR_VERSION >= 13
    const int top = AT(PyThreadState, current_frame), base = 0;
#elif PY_MINOR_VERSION >= 11
    const int top = AT(PyThreadState, cframe), base = AT(PyThreadState, root_cframe);
#else
    const int top = AT(PyThreadState, frame), base = 0;
#endif
    GROUP(", ", AT(PyThreadState, next), top, AT(PyThreadState, thread_id), base);
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    GROUP(", ", AT(_PyCFrame, current_frame), AT(_PyCFrame, previous));
#else
    GROUP(", ", 0, 0);
#endif
}

static void print_frame_and_code(void) {
#if PY_MINOR_VERSION >= 13
    GROUP(", ", AT(_PyInterpreterFrame, previous), AT(_PyInterpreterFrame, f_executable),
          AT(_PyInterpreterFrame, instr_ptr), AT(_PyInterpreterFrame, owner));
#elif PY_MINOR_VERSION >= 11
    GROUP(", ", AT(_PyInterpreterFrame, previous), AT(_PyInterpreterFrame, f_code), AT(_PyInterpreterFrame, prev_instr),
          AT(_PyInterpreterFrame, owner));
#else
    GROUP(", ", AT(PyFrameObject, f_back), AT(PyFrameObject, f_code), AT(PyFrameObject, f_lasti), 0);
#endif
    const int file = AT(PyCodeObject, co_filename), line = AT(PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 11
    GROUP(", ", AT(PyCodeObject, co_qualname), file, line, AT(PyCodeObject, co_linetable),
          AT(PyCodeObject, _co_firsttraceable), AT(PyCodeObject, co_code_adaptive));
#elif PY_MINOR_VERSION == 10
    GROUP(", ", AT(PyCodeObject, co_name), file, line, AT(PyCodeObject, co_linetable), 0, 0);
#else
    GROUP(", ", AT(PyCodeObject, co_name), file, line, AT(PyCodeObject, co_lnotab), 0, 0);
#endif
}

/* What the table takes to be the same in all versions. */
static int shares_the_rest(void) {
    PyASCIIObject text = {.state = {.kind = 4, .compact = 1}};
    int same = AT(PyObject, ob_type) == 8 && AT(PyVarObject, ob_size) == 16 && AT(PyBytesObject, ob_sval) == 32 &&
               AT(PyThreadState, interp) == 16 && AT(PyASCIIObject, length) == 16 &&
               ((unsigned char*)&text)[32] == (4 << 2 | 0x20);
    text.state.ascii = 1;
#if PY_MINOR_VERSION >= 14
    same = same && FRAME_OWNED_BY_GENERATOR == 1 && FRAME_OWNED_BY_INTERPRETER == 3;
#elif PY_MINOR_VERSION >= 12
    same = same && FRAME_OWNED_BY_GENERATOR == 1 && FRAME_OWNED_BY_CSTACK == 3;
#endif
    return same && (((unsigned char*)&text)[32] & 0x40) != 0;
}

int main(void) {
    printf("{%d, ", PY_MINOR_VERSION);
    print_lists();
    print_thread();
    print_frame_and_code();
    GROUP(", ", (int)sizeof(PyASCIIObject), (int)sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION >= 13
    GROUP("},\n", AT(_PyRuntimeState, debug_offsets.interpreter_state.gc),
          AT(_PyRuntimeState, debug_offsets.gc.collecting));
#else
    GROUP("},\n", AT(PyInterpreterState, gc), AT(struct _gc_runtime_state, collecting));
#endif
    return !shares_the_rest();
}
