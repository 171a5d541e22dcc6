#pragma once

// For each version of CPython, the offsets of the fields that are needed to read a thread's Python stack.
// tests/programs/python/layout.c prints a version's row from its headers.

#include <cstdint>
#include <string_view>

namespace mpisample::runtimes::python {

/// Offsets in bytes. A field that a version lacks is 0.
struct Layout {
    using Offset = std::uint16_t;

    std::uint8_t minor;
    struct {
        Offset first_interpreter, next_interpreter, first_thread;
    } lists;
    struct {
        Offset next, top, id;
        Offset base;  ///< Of the sentinel, embedded in the thread state, in which the chain from `top` ends.
    } thread;
    struct {
        Offset current, previous;
    } c_frame;
    struct {
        Offset previous, code, instruction, owner;
    } frame;
    struct {
        Offset name, file, first_line, lines, first_traceable, instructions;
    } code;
    struct {
        Offset ascii, other;
    } text;
    struct {
        Offset state, collecting;  ///< Of the GC's state in the interpreter, and of the flag in that state.
    } collector;

    /// Each Python frame is a PyFrameObject, and has its own native call of _PyEval_EvalFrameDefault.
    constexpr bool has_frame_objects() const { return minor <= 10; }

    /// `thread.top` is a _PyCFrame on the native stack, which leads to the frames.
    constexpr bool has_c_frames() const { return c_frame.previous != 0; }

    /// These offsets can change with any release, so _PyRuntime publishes them. `lists` and `collector` then hold not
    /// the offsets themselves, but where in _PyRuntime to read them.
    constexpr bool publishes_lists() const { return minor >= 13; }
};

// clang-format off
inline constexpr Layout layouts[] = {
    {9, {32, 0, 8}, {8, 24, 176, 0}, {0, 0}, {24, 32, 104, 0}, {112, 104, 40, 120, 0, 0}, {48, 72}, {616, 200}},
    {10, {32, 0, 8}, {8, 24, 176, 0}, {0, 0}, {24, 32, 96, 0}, {112, 104, 40, 120, 0, 0}, {48, 72}, {616, 200}},
    {11, {40, 0, 16}, {8, 56, 152, 336}, {8, 16}, {48, 32, 56, 69}, {128, 112, 72, 136, 168, 184}, {48, 72}, {648, 200}},
    {12, {40, 0, 72}, {8, 56, 136, 272}, {0, 8}, {8, 0, 56, 70}, {128, 112, 68, 136, 176, 192}, {40, 56}, {112, 200}},
    {13, {40, 64, 72}, {8, 72, 152, 0}, {0, 0}, {8, 0, 56, 70}, {128, 112, 68, 136, 184, 200}, {40, 56}, {80, 576}},
    {14, {40, 64, 72}, {8, 72, 152, 0}, {0, 0}, {8, 0, 56, 74}, {128, 112, 68, 136, 192, 208}, {40, 56}, {88, 656}},
    {15, {40, 64, 72}, {8, 72, 176, 888}, {0, 0}, {8, 0, 56, 74}, {128, 112, 68, 136, 192, 208}, {40, 56}, {88, 760}},
};
// clang-format on

/// The frame that follows a Python function while the garbage collector runs.
constexpr std::string_view collector_label = "[garbage collection]";

/// The same in all versions.
constexpr unsigned object_type = 8, object_size = 16, bytes_data = 32, text_state = 32, thread_interpreter = 16;
constexpr std::uint8_t owned_by_generator = 1, owned_by_native_stack = 3;

}  // namespace mpisample::runtimes::python
