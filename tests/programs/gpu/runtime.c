// Stands in for the static CUDA runtime, which keeps only the names of its interface, and hashes for the rest.

#define FRAME __attribute__((noipa))

void cuDevicePrimaryCtxRetain(void), cuLaunchKernel(double), cuCtxSynchronize_v2(void), cuMemcpyDtoH_v2(void);

FRAME static void libcudart_static_19d132c8(double seconds) {
    static int has_context;
    if (!has_context++) cuDevicePrimaryCtxRetain();
    cuLaunchKernel(seconds);
}

FRAME static void libcudart_static_ff466e58(void (*call)(void)) {
    call();
}

FRAME void cudaLaunchKernel(double seconds) {
    libcudart_static_19d132c8(seconds);
}

FRAME void cudaDeviceSynchronize(void) {
    libcudart_static_ff466e58(cuCtxSynchronize_v2);
}

FRAME void cudaMemcpy(void) {
    libcudart_static_ff466e58(cuMemcpyDtoH_v2);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): nvcc makes such a function for each kernel.
FRAME void __device_stub__Z4lastd(double seconds) {
    cudaLaunchKernel(seconds);
}

void launch(double seconds) {
    __device_stub__Z4lastd(seconds);
}

void fetch(void) {
    cudaMemcpy();
}
