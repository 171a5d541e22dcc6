// Runtimes are known by what a file defines, not by its name, so that one that is linked statically is found too.

#include "runtimes/stack_walkers.hpp"

#include <algorithm>
#include <string_view>

namespace mpisample::runtimes {
namespace {

constexpr std::string_view runtime_sections[] = {
    ".gopclntab",       // Go
    ".go.buildinfo",    // Go
    ".llvm_stackmaps",  // Any collector or deoptimiser that finds frames by LLVM's stack maps
    ".svm_heap",        // GraalVM's native images
    "__managedcode",    // .NET's native images
};

constexpr std::string_view runtime_symbol_prefixes[] = {
    "JNI_CreateJavaVM",              // Every Java machine
    "J9_CreateJavaVM",               // OpenJ9
    "_ZN2v87Isolate10Initialize",    // V8
    "v8_Default_embedded_blob_",     // V8's built-in code
    "_Z13JS_NewContext",             // SpiderMonkey
    "JSGlobalContextCreate",         // JavaScriptCore
    "Dart_Initialize",               // Dart
    "_kDartVmSnapshotInstructions",  // Dart's compiled programs
    "coreclr_initialize",            // .NET
    "mono_jit_init",                 // Mono
    "mono_aot_file_info",            // Mono's compiled assemblies
    "ijl_gc_collect",                // Julia
    "jl_system_image_data",          // Julia's compiled packages
    "luaJIT_setmode",                // LuaJIT
    "rpython_startup_code",          // PyPy
    "caml_frametable",               // OCaml
    "caml_plugin_header",            // OCaml's plug-ins
    "stg_returnToSched",             // GHC
};

bool is_runtime_symbol(const elf::Symbol& symbol) {
    return symbol.defined && std::ranges::any_of(runtime_symbol_prefixes, [&](std::string_view prefix) {
               return symbol.name.starts_with(prefix);
           });
}

}  // namespace

bool walks_its_stacks(const elf::Image& image) {
    const auto has_section = [&](std::string_view name) { return image.section(name) != nullptr; };
    return std::ranges::any_of(runtime_sections, has_section) ||
           std::ranges::any_of(image.symbols(SHT_DYNSYM), is_runtime_symbol) ||
           std::ranges::any_of(image.symbols(SHT_SYMTAB), is_runtime_symbol);
}

}  // namespace mpisample::runtimes
