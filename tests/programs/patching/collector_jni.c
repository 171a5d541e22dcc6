// The native half of Collector.java. It spells out the little that it needs of jni.h, which only a JDK has.
typedef void* const* const* Env;
enum { find_class = 6, get_static_method_id = 113, call_static_void_method = 141 };

void Java_Collector_collect(Env env) {
    void* system = ((void* (*)(Env, const char*))(*env)[find_class])(env, "java/lang/System");
    void* gc =
        ((void* (*)(Env, void*, const char*, const char*))(*env)[get_static_method_id])(env, system, "gc", "()V");
    ((void (*)(Env, void*, void*, ...))(*env)[call_static_void_method])(env, system, gc);
    __asm__ volatile("");
}
