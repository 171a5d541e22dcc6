// Walks of this process's own stacks, with libgcc's backtrace() as the oracle.

#include "unwind/walk.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

extern "C" {
using Callback = void (*)();
void call_from_rbx_frame(Callback);
void call_from_realigned_frame(Callback);
void call_from_wide_frame(Callback);
void call_without_unwind_info(Callback);
void call_single_stepped(Callback);
void _init();

// getcontext, under a name that does not keep its caller from being inlined.
int capture_context(ucontext_t*) asm("getcontext");
}

using namespace mpisample;
using namespace mpisample::unwind;
using base::Truncation;

namespace {

struct Loaded {
    std::uint64_t bias;
    FrameTables tables;
};

std::vector<Loaded> list_modules() {
    std::vector<Loaded> found;
    const auto add = [](dl_phdr_info* info, std::size_t, void* list) {
        if (const auto tables = tables_of_loaded({info->dlpi_phdr, info->dlpi_phnum}, info->dlpi_addr)) {
            static_cast<std::vector<Loaded>*>(list)->push_back({info->dlpi_addr, *tables});
        }
        return 0;
    };
    dl_iterate_phdr(add, &found);
    return found;
}

std::vector<Loaded>& loaded_modules() {
    static std::vector<Loaded> modules = list_modules();
    return modules;
}

/// This process, seen through a window on the stack, as in perf's copy.
struct OwnSpace {
    static constexpr std::uint32_t anonymous_module = 0xffff;
    std::uint64_t first = 0;
    std::uint64_t end = UINT64_MAX;

    bool find_code(std::uint64_t pc, Code& code) {
        for (std::uint32_t i = 0; i < loaded_modules().size(); ++i) {
            const Loaded& module = loaded_modules()[i];
            code = {i, module.bias, &module.tables};
            if (pc - module.bias - module.tables.code_address < module.tables.code.size()) return true;
        }
        return false;
    }
    [[gnu::no_sanitize_address]] bool read(std::uint64_t address, std::uint64_t& value) {
        if (address < first || address + 8 > end) return false;
        value = *reinterpret_cast<const std::uint64_t*>(address);
        return true;
    }
    Truncation read_failure() const { return Truncation::stack_copy_ended; }
    std::uint64_t true_return_address(std::uint64_t, std::uint64_t value) { return value; }
    bool is_outermost(std::uint64_t) { return false; }
};

struct OwnStack {
    Walk result;
    std::array<base::PackedFrame, 128> frames;

    std::uint64_t address(std::size_t i) const {
        return loaded_modules()[frames[i].module()].bias + frames[i].address();
    }
    bool is_whole() const { return result.truncation == Truncation::none; }
};

RuleCache own_cache;

OwnStack walk_own(const Registers& registers, OwnSpace space = {}, std::size_t room = 128) {
    OwnStack stack{};
    stack.result = walk(registers, space, own_cache, std::span(stack.frames).first(room));
    return stack;
}

[[gnu::always_inline]] inline Registers registers_here() {
    ucontext_t context{};
    capture_context(&context);
    return registers_from_context(context);
}

void check_against_libgcc() {
    const OwnStack stack = walk_own(registers_here());
    void* expected[128];
    const int count = backtrace(expected, 128);
    REQUIRE(stack.is_whole());
    REQUIRE(stack.result.depth > 2);
    // From the outside in, because a sanitizer adds a frame to backtrace().
    for (std::uint32_t i = 1; i < stack.result.depth; ++i) {
        CHECK(reinterpret_cast<std::uint64_t>(expected[count - i]) - stack.address(stack.result.depth - i) <= 1);
    }
}

template <void (*caller)(Callback), Callback callee>
void call_through() {
    caller(callee);
}

template <Callback innermost>
void through_odd_frames() {
    call_from_rbx_frame(call_through<call_from_realigned_frame, call_through<call_from_wide_frame, innermost>>);
}

void do_nothing() {}

void check_every_cut() {
    const Registers registers = registers_here();
    const OwnStack whole = walk_own(registers);
    REQUIRE(whole.is_whole());
    std::size_t wrong = 0;
    std::uint64_t end = registers.sp();
    for (OwnStack cut; !(cut = walk_own(registers, {registers.sp(), end})).is_whole(); end += 4) {
        const bool is_prefix = cut.result.depth >= 1 && cut.result.depth < whole.result.depth &&
                               std::equal(&cut.frames[0], &cut.frames[cut.result.depth], whole.frames.begin());
        if (!is_prefix || cut.result.truncation != Truncation::stack_copy_ended) ++wrong;
    }
    CHECK(wrong == 0);
    CHECK(end - registers.sp() > 0x20000);
    CHECK(walk_own(registers, {registers.sp(), end}).frames == whole.frames);
}

struct Steps {
    std::size_t count = 0;
    std::size_t wrong = 0;
    std::uint64_t first_wrong_pc = 0;
    OwnStack outer{};
} steps;

/// Each stack must be whole, also without the red zone, and end in the frames that the first step saw.
void check_step(int, siginfo_t*, void* context) {
    const Registers registers = registers_from_context(*static_cast<ucontext_t*>(context));
    const OwnStack stack = walk_own(registers, {registers.sp()});
    if (steps.count++ == 0) steps.outer = stack;
    const std::uint32_t shared = steps.outer.result.depth - 2;
    const bool is_right =
        stack.is_whole() && stack.result.depth > shared &&
        std::equal(&steps.outer.frames[2], &steps.outer.frames[2 + shared], &stack.frames[stack.result.depth - shared]);
    if (!is_right && steps.wrong++ == 0) steps.first_wrong_pc = registers.pc();
}

class ScopedHandler {
public:
    ScopedHandler(int signal, void (*handler)(int, siginfo_t*, void*)) : signal_(signal) {
        struct sigaction action {};
        action.sa_sigaction = handler;
        action.sa_flags = SA_SIGINFO;
        sigaction(signal, &action, &previous_);
    }
    ~ScopedHandler() { sigaction(signal_, &previous_, nullptr); }

private:
    int signal_;
    struct sigaction previous_ {};
};

}  // namespace

TEST_CASE("a walk gives the frames that libgcc gives") {
    SECTION("on the main thread") {
        through_odd_frames<check_against_libgcc>();
    }
    SECTION("on another thread") {
        std::thread(through_odd_frames<check_against_libgcc>).join();
    }
    SECTION("through a signal handler") {
        const ScopedHandler handler(SIGUSR1, [](int, siginfo_t*, void*) { check_against_libgcc(); });
        call_from_realigned_frame([] { raise(SIGUSR1); });
    }
}

TEST_CASE("a stack cut at any length gives the true inner frames and a mark") {
    through_odd_frames<check_every_cut>();
}

TEST_CASE("the stack is whole at every instruction") {
    loaded_modules();
    const ScopedHandler handler(SIGTRAP, check_step);
    call_single_stepped([] {
        through_odd_frames<do_nothing>();
        _init();
        static_cast<void>(getpgid(0));  // Its first call goes through the PLT and the loader's resolver.
    });
    INFO("first wrong at 0x" << std::hex << steps.first_wrong_pc);
    CHECK(steps.count > 60);
    CHECK(steps.wrong == 0);
}

TEST_CASE("a library's destructors have whole stacks") {
    static OwnStack stack;
    void* library = dlopen(MPISAMPLE_UNLOADING, RTLD_NOW);
    REQUIRE(library != nullptr);
    reinterpret_cast<void (*)(Callback)>(dlsym(library, "call_when_closed"))(
        [] { stack = walk_own(registers_here()); });
    loaded_modules() = list_modules();
    dlclose(library);
    loaded_modules() = list_modules();
    CHECK(stack.result.depth > 5);
    CHECK(stack.is_whole());
}

TEST_CASE("code without unwind information ends the walk with a mark") {
    call_without_unwind_info([] {
        const OwnStack stack = walk_own(registers_here());
        CHECK(stack.result.truncation == Truncation::no_unwind_info);
        CHECK(stack.address(stack.result.depth - 1) - reinterpret_cast<std::uint64_t>(call_without_unwind_info) == 5);
    });
}

TEST_CASE("other ends of a walk are told apart") {
    const Registers registers = registers_here();
    CHECK(walk_own(registers, {}, 2).result.truncation == Truncation::too_deep);

    const OwnStack nowhere = walk_own(registers_from_sp_pc(registers.sp(), 0x10));
    CHECK(nowhere.result.truncation == Truncation::unknown_code);
    CHECK(nowhere.frames[0] == base::PackedFrame(OwnSpace::anonymous_module, 0x10));

    // Without optimisation this function's frame rests on rbp.
    CHECK(walk_own(registers_from_sp_pc(registers.sp(), registers.pc())).result.truncation ==
          Truncation::unknown_register);
}

TEST_CASE("a context made by makecontext has a whole stack") {
    static OwnStack stack;
    std::vector<char> memory(1 << 18);
    ucontext_t caller{};
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {memory.data(), 0, memory.size()};
    context.uc_link = &caller;
    makecontext(
        &context, +[] { stack = walk_own(registers_here()); }, 0);
    swapcontext(&caller, &context);
    CHECK(stack.is_whole());
    CHECK(stack.result.depth <= 3);
}

TEST_CASE("the gap in clone's unwind information leads to the parent's caller only") {
    const auto* code = reinterpret_cast<const char*>(dlsym(RTLD_NEXT, "__clone"));
    const void* call = memmem(code, 128, "\x0f\x05", 2);
    REQUIRE(call != nullptr);
    const std::uint64_t stack[] = {0x11};
    Registers registers =
        registers_from_sp_pc(reinterpret_cast<std::uint64_t>(stack), reinterpret_cast<std::uint64_t>(call) + 2);

    registers.set(syscall_result_register, 0);
    CHECK(walk_own(registers).is_whole());
    registers.set(syscall_result_register, 1234);
    CHECK(walk_own(registers).result.last.pc() == 0x11);
}
