// What runtime.c stands in for.

__global__ void last(double seconds) {
    long long start, time;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    for (time = start; time - start < seconds * 1e9;) asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
}

__device__ int result;

extern "C" void launch(double seconds) {
    last<<<1, 1>>>(seconds);
}

extern "C" void fetch() {
    int value;
    void* address;
    cudaGetSymbolAddress(&address, result);
    cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
}
