// The part of CUDA's host API that kernels and Paddle's headers use.
#pragma once

#include <cstddef>

// The last for which Paddle's matmul does without cuBLASLt. Its 8-bit floats
// are then plain C++ too.
#define CUDA_VERSION 11050
#define CUDART_VERSION CUDA_VERSION
#define CUDART_CB

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorCudartUnloading = 4,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorMisalignedAddress = 716,
  cudaErrorLaunchFailure = 719,
};
using cudaError_t = cudaError;
enum CUresult { CUDA_SUCCESS };

enum cudaMemcpyKind {
  cudaMemcpyHostToHost = 0,
  cudaMemcpyHostToDevice = 1,
  cudaMemcpyDeviceToHost = 2,
  cudaMemcpyDeviceToDevice = 3,
  cudaMemcpyDefault = 4,
};

enum cudaDataType_t {
  CUDA_R_32F,
  CUDA_R_64F,
  CUDA_R_16F,
  CUDA_R_16BF,
  CUDA_R_8I,
  CUDA_R_32I,
};

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrMaxGridDimY,
  cudaDevAttrMaxGridDimZ,
  cudaDevAttrWarpSize,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout,
};

enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault,
  cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte,
};

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

namespace opkit::emulator {
constexpr size_t kMostSharedBytes = 163 * 1024;
cudaError_t SetAttribute(const void* kernel, cudaFuncAttribute, int value);
}  // namespace opkit::emulator

// The limits of compute capability 8.0. There are few multiprocessors, so that
// a grid which is sized by them has to stride over a large case.
struct cudaDeviceProp {
  char name[256] = "emulated";
  int major = 8, minor = 0;
  int multiProcessorCount = 4;
  int warpSize = 32;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {2147483647, 65535, 65535};
  int regsPerBlock = 65536;
  size_t sharedMemPerBlock = 48 * 1024;
  size_t sharedMemPerBlockOptin = opkit::emulator::kMostSharedBytes;
  size_t sharedMemPerMultiprocessor = sharedMemPerBlockOptin + 1024;
  size_t totalGlobalMem = size_t{4} << 30;
};

cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
cudaError_t cudaMalloc(void** pointer, size_t size);
cudaError_t cudaMallocHost(void** pointer, size_t size);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMemcpy(void* to, const void* from, size_t, cudaMemcpyKind);
cudaError_t cudaMemcpyAsync(
    void* to, const void* from, size_t, cudaMemcpyKind, cudaStream_t = nullptr);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaMemset(void* to, int value, size_t size);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int device);
cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr);
cudaError_t cudaEventElapsedTime(float* result, cudaEvent_t, cudaEvent_t);

inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : "emulated error";
}

template <typename T>
cudaError_t cudaMalloc(T** pointer, size_t size) {
  return cudaMalloc(reinterpret_cast<void**>(pointer), size);
}

template <typename T>
cudaError_t cudaMallocAsync(T** pointer, size_t size, cudaStream_t) {
  return cudaMalloc(pointer, size);
}

template <typename T>
cudaError_t cudaMallocHost(T** pointer, size_t size, unsigned = 0) {
  return cudaMallocHost(reinterpret_cast<void**>(pointer), size);
}

constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1,
                   cudaHostAllocMapped = 2;

template <typename T>
cudaError_t cudaHostAlloc(T** pointer, size_t size, unsigned) {
  return cudaMallocHost(pointer, size);
}

template <typename T>
cudaError_t cudaMallocManaged(T** pointer, size_t size, unsigned = 0) {
  return cudaMallocHost(reinterpret_cast<void**>(pointer), size);
}

inline cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }

inline cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) {
  return cudaFree(pointer);
}

inline cudaError_t cudaMemsetAsync(void* to,
                                   int value,
                                   size_t size,
                                   cudaStream_t = nullptr) {
  return cudaMemset(to, value, size);
}

inline cudaError_t cudaMemcpy2DAsync(void* to,
                                     size_t to_pitch,
                                     const void* from,
                                     size_t from_pitch,
                                     size_t width,
                                     size_t height,
                                     cudaMemcpyKind kind,
                                     cudaStream_t = nullptr) {
  cudaError_t error = cudaSuccess;
  for (size_t row = 0; row < height && !error; ++row) {
    error = cudaMemcpyAsync(static_cast<char*>(to) + row * to_pitch,
                            static_cast<const char*>(from) + row * from_pitch,
                            width,
                            kind);
  }
  return error;
}

inline cudaError_t cudaMemcpy2D(void* to,
                                size_t to_pitch,
                                const void* from,
                                size_t from_pitch,
                                size_t width,
                                size_t height,
                                cudaMemcpyKind kind) {
  const cudaError_t error =
      cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind);
  cudaDeviceSynchronize();
  return error;
}

template <typename T>
cudaError_t cudaMemcpyToSymbol(T& symbol,
                               const void* from,
                               size_t size,
                               size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpy((char*)&symbol + offset, from, size, kind);
}

template <typename T>
cudaError_t cudaMemcpyFromSymbol(void* to,
                                 const T& symbol,
                                 size_t size,
                                 size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpy(to, (const char*)&symbol + offset, size, kind);
}

template <typename T>
cudaError_t cudaMemcpyToSymbolAsync(
    T& symbol,
    const void* from,
    size_t size,
    size_t offset = 0,
    cudaMemcpyKind kind = cudaMemcpyHostToDevice,
    cudaStream_t = nullptr) {
  return cudaMemcpyAsync((char*)&symbol + offset, from, size, kind);
}

template <typename T>
cudaError_t cudaMemcpyFromSymbolAsync(
    void* to,
    const T& symbol,
    size_t size,
    size_t offset = 0,
    cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
    cudaStream_t = nullptr) {
  return cudaMemcpyAsync(to, (const char*)&symbol + offset, size, kind);
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel,
                                 cudaFuncAttribute name,
                                 int value) {
  return opkit::emulator::SetAttribute((const void*)kernel, name, value);
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                          Kernel*,
                                                          int threads,
                                                          size_t) {
  *blocks = cudaDeviceProp().maxThreadsPerMultiProcessor / threads;
  return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = nullptr;
  return cudaSuccess;
}

inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

// The stream's earlier work has run already, so the function is called at once.
using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void*);
inline cudaError_t cudaStreamAddCallback(cudaStream_t stream,
                                         cudaStreamCallback_t function,
                                         void* data,
                                         unsigned) {
  const cudaError_t error = cudaDeviceSynchronize();
  function(stream, error, data);
  return error;
}

// There is one stream, and an event is taken to stand for all the work on it.
inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return cudaDeviceSynchronize();
}

inline cudaError_t cudaEventSynchronize(cudaEvent_t) {
  return cudaDeviceSynchronize();
}

// Paddle's gpu_types.h gives these other names. They cannot be used.
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
using cudaGraphNode_t = struct CUgraphNode_st*;
using cudaFunction_t = struct CUfunc_st*;
struct cudaKernelNodeParams;
struct cudaIpcMemHandle_t {};
constexpr unsigned cudaIpcMemLazyEnablePeerAccess = 1;
enum cudaGraphNodeType { cudaGraphNodeTypeKernel };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusActive };
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed,
};
constexpr unsigned cudaEventDisableTiming = 2, cudaStreamNonBlocking = 1;
constexpr std::nullptr_t cudaGraphGetNodes{}, cudaGraphGetEdges{},
    cudaGraphLaunch{}, cudaGraphDestroy{}, cudaGraphExecDestroy{},
    cudaGraphNodeGetType{}, cudaGraphExecKernelNodeSetParams{},
    cudaGraphKernelNodeGetParams{}, cudaStreamCreateWithPriority{},
    cudaStreamBeginCapture{}, cudaStreamEndCapture{},
    cudaStreamGetCaptureInfo{}, cudaEventCreateWithFlags{}, cudaEventQuery{};
