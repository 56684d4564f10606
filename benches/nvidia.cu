// Times NPP and CUB on the benchmark's rows, by the benchmark's method, on noise.
//
//   nvcc -O2 -arch=native benches/nvidia.cu -o nvidia -lnppist -lnppif -lnppim -lnppicc -lnppitc -lnppial -lnppidei -lnppc
//   cargo bench -- --nvidia ./nvidia
//
// `nvidia WIDTH HEIGHT` prints a row's name, a tab and its microseconds a call.

#include <npp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cub/cub.cuh>
#include <random>
#include <vector>

namespace {

constexpr int kBatches = 9;
constexpr int kCallsPerBatch = 64;
constexpr int kSets = 16;

struct Buffers {
    Npp8u* src;
    Npp8u* dst;
    Npp8u* extra;
};

std::vector<Buffers> sets;

void require(int status, const char* what) {
    if (status == 0) return;
    std::fprintf(stderr, "%s failed with status %d\n", what, status);
    std::exit(1);
}

Npp8u* allocate(size_t bytes) {
    Npp8u* memory = nullptr;
    require(cudaMalloc(&memory, bytes), "cudaMalloc");
    return memory;
}

template <typename Call>
void row(const char* name, Call call) {
    std::vector<double> times;
    // The first batch warms up.
    for (int batch = 0; batch <= kBatches; ++batch) {
        auto start = std::chrono::steady_clock::now();
        for (int n = 0; n < kCallsPerBatch; ++n) require(call(sets[n % kSets]), name);
        require(cudaDeviceSynchronize(), name);
        std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
        if (batch > 0) times.push_back(elapsed.count() / kCallsPerBatch);
    }
    std::sort(times.begin(), times.end());
    std::printf("%s\t%.2f\n", name, times[kBatches / 2]);
}

NppStreamContext default_stream() {
    cudaDeviceProp device;
    require(cudaGetDeviceProperties(&device, 0), "cudaGetDeviceProperties");
    NppStreamContext stream{};
    stream.nCudaDevAttrComputeCapabilityMajor = device.major;
    stream.nCudaDevAttrComputeCapabilityMinor = device.minor;
    stream.nSharedMemPerBlock = device.sharedMemPerBlock;
    stream.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
    stream.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
    stream.nMultiProcessorCount = device.multiProcessorCount;
    return stream;
}

}  // namespace

int main(int count, char** arguments) {
    require(count != 3, "usage: nvidia WIDTH HEIGHT;");
    const NppiSize size{std::atoi(arguments[1]), std::atoi(arguments[2])};
    const int w = size.width;
    const NppStreamContext stream = default_stream();

    // NPP's integral is faster with aligned rows, so it gets them.
    const int padded = (w + 64) / 64 * 64;
    const size_t cells = size_t(padded) * (size.height + 1);
    std::vector<Npp8u> noise(4 * cells);
    std::generate(noise.begin(), noise.end(), std::mt19937(1));
    for (int n = 0; n < kSets; ++n) {
        sets.push_back({allocate(4 * cells), allocate(4 * cells), allocate(8 * cells)});
        require(cudaMemcpy(sets[n].src, noise.data(), noise.size(), cudaMemcpyHostToDevice), "cudaMemcpy");
    }

    row("integral 8UC1 to 32S", [&](Buffers b) {
        return nppiIntegral_8u32s_C1R_Ctx(b.src, w, (Npp32s*)b.dst, 4 * padded, size, 0, stream);
    });
    row("integral and squares 8UC1", [&](Buffers b) {
        return nppiSqrIntegral_8u32s64f_C1R_Ctx(b.src, w, (Npp32s*)b.dst, 4 * padded, (Npp64f*)b.extra,
                                                8 * padded, size, 0, 0, stream);
    });
}
