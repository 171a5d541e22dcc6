// A library that calls back from its destructors.
extern void* __dso_handle;
int __cxa_atexit(void (*function)(void*), void* argument, void* library);

void call_when_closed(void (*callback)(void*)) {
    __cxa_atexit(callback, 0, &__dso_handle);
}
