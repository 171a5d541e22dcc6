#pragma once

// All that mpisample knows about the calls of CUDA, HIP, HSA and Level Zero. Each string is a list of shell patterns,
// and the first match wins. tests/system/platforms_gpu.py checks each pattern against the vendors' headers.

#include "analysis/mpi_state/frame_facts.hpp"

namespace mpisample::analysis::rules {

// clang-format off

constexpr Rule<GpuRole> gpu_calls[] = {
    // The first launch or copy makes the context and loads the kernels, which is neither launching nor waiting.
    {GpuRole::sets_up,  "cuInit cuCtxCreate cuDevicePrimaryCtxRetain cuModuleLoad* cuLibraryLoad*"},
    {GpuRole::sets_up,  "hipInit hipModuleLoad* hsa_init hsa_executable_freeze zeInit zeModuleCreate"},

    // An asynchronous copy into pageable memory blocks too. One that does not block is too brief to be sampled.
    {GpuRole::waits,    "cuMemcpyDtoHAsync hipMemcpyDtoHAsync"},
    {GpuRole::queues,   "cudaMemcpy*Async cudaMemset* cudaEventRecord* cudaStreamWaitEvent cudaMemPrefetchAsync"},
    {GpuRole::queues,   "cuMemcpy*Async cuMemset* cuEventRecord* cuStreamWaitEvent cuMemPrefetchAsync"},
    {GpuRole::queues,   "hipMemcpy*Async hipMemset* hipEventRecord hipStreamWaitEvent hipMemPrefetchAsync"},
    {GpuRole::launches, "cudaLaunch* cudaGraphLaunch cuLaunch* cuGraphLaunch"},
    {GpuRole::launches, "hipLaunch* hipModuleLaunch* hipExtLaunch* hipGraphLaunch"},
    {GpuRole::launches, "zeCommandListAppendLaunch* zeCommandQueueExecuteCommandLists zeKernelSetArgumentValue"},
    {GpuRole::queues,   "zeCommandListAppend*"},

    {GpuRole::waits,    "cudaDeviceSynchronize cudaStreamSynchronize cudaEventSynchronize cudaStreamQuery cudaEventQuery"},
    {GpuRole::waits,    "cuCtxSynchronize cuStreamSynchronize cuEventSynchronize cuStreamQuery cuEventQuery"},
    {GpuRole::waits,    "hipDeviceSynchronize hipStreamSynchronize hipEventSynchronize hipStreamQuery hipEventQuery"},
    {GpuRole::waits,    "cudaMemcpy* cuMemcpy* hipMemcpy* hipCtxSynchronize hsa_signal_wait_* hsa_amd_signal_wait_any"},
    {GpuRole::waits,    "ze*HostSynchronize zeCommandQueueSynchronize zeEventQueryStatus zeFenceQueryStatus"},
    {GpuRole::waits,    "cudaExecutionCtxSynchronize hsa_signal_group_wait_any_*"},

    {GpuRole::other,    "cudaMalloc* cudaFree* cudaHostAlloc cudaHostRegister cudaSetDevice cudaGetDevice* cudaDeviceReset"},
    {GpuRole::other,    "cudaStreamCreate* cudaStreamDestroy cudaEventCreate* cudaEventDestroy cudaEventElapsedTime"},
};

/// The insides of a static CUDA runtime, and what the compilers put between a kernel's name and its launch.
constexpr std::string_view gpu_glue = "libcudart_static_* cudart* device_stub__* *::__device_stub__* cudaLaunchKernel_helper "
                                      "cudaP*CallConfiguration hipP*CallConfiguration";

// clang-format on

}  // namespace mpisample::analysis::rules
