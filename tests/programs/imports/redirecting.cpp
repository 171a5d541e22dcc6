// A preloaded library that adds 100 to the result of answer(), by the agent's redirection of imports.

#include "agent/imports.cpp"
#include "agent/loaded_library.cpp"
#include "agent/relocations.cpp"

namespace {

std::atomic<void*> real_answer;

int louder_answer(int unused) {
    return 100 + reinterpret_cast<int (*)(int)>(real_answer.load())(unused);
}

[[gnu::constructor]] void start() {
    static const mpisample::agent::Import table[] = {{"answer", reinterpret_cast<void*>(louder_answer), &real_answer}};
    mpisample::agent::redirect_imports(table);
}

}  // namespace
