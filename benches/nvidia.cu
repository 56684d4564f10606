// Times NPP and CUB on the benchmark's rows, by the benchmark's method, on noise.
//
//   nvcc -O2 -arch=native benches/nvidia.cu -o nvidia -lnppist -lnppif -lnppim -lnppicc -lnppitc -lnppial -lnppidei -lnppig -lnppc
//   cargo bench -- --nvidia ./nvidia
//
// `nvidia WIDTH HEIGHT` prints a row's name, a tab and its microseconds a call.

#include <npp.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cub/cub.cuh>
#include <random>
#include <vector>

namespace {

constexpr int kBatches = 9;
constexpr int kCallsPerBatch = 64;
// Slow calls get shorter batches.
constexpr double kBatchMicroseconds = 25000;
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
    for (int batch = 0, calls = kSets, next = 0; batch <= kBatches; ++batch) {
        auto start = std::chrono::steady_clock::now();
        for (int n = 0; n < calls; ++n) {
            // NPP refuses some windows and sizes, which leaves that cell of the table empty.
            if (int status = call(sets[next++ % kSets])) {
                std::fprintf(stderr, "%s: skipped, status %d\n", name, status);
                return;
            }
        }
        require(cudaDeviceSynchronize(), name);
        std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
        double each = elapsed.count() / calls;
        if (batch > 0) times.push_back(each);
        calls = std::clamp(int(kBatchMicroseconds / each), 1, kCallsPerBatch);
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

    Npp8u* work = allocate(size_t(1) << 30);
    row("prefix sum 32SC1, whole image", [&](Buffers b) {
        size_t work_bytes = size_t(1) << 30;
        return int(cub::DeviceScan::InclusiveSum(work, work_bytes, (unsigned*)b.src, (unsigned*)b.dst, w * size.height));
    });

    // NPP's filters take only this border.
    const NppiBorderType border = NPP_BORDER_REPLICATE;
    const NppiPoint origin{0, 0};
    char name[64];
    for (int k : {5, 15, 31, 101}) {
        std::snprintf(name, sizeof name, "box %dx%d 8UC1", k, k);
        // Where NPP has two ways, both are timed and the benchmark keeps the faster.
        if (k < 100) row(name, [&](Buffers b) {
            return nppiFilterBoxBorder_8u_C1R_Ctx(b.src, w, size, origin, b.dst, w, size, {k, k}, {k / 2, k / 2}, border, stream);
        });
        if (k > 5) row(name, [&](Buffers b) {
            return nppiFilterBoxBorderAdvanced_8u_C1R_Ctx(b.src, w, size, origin, b.dst, w, size, {k, k}, {k / 2, k / 2}, border, work, stream);
        });
    }
    Npp8u* ones = allocate(128);
    require(cudaMemset(ones, 1, 128), "cudaMemset");
    row("erode 3x3 8UC1", [&](Buffers b) {
        return nppiErode3x3Border_8u_C1R_Ctx(b.src, w, size, origin, b.dst, w, size, border, stream);
    });
    for (int k : {7, 15, 101}) {
        std::snprintf(name, sizeof name, "erode %dx%d 8UC1", k, k);
        row(name, [&](Buffers b) {
            int across = nppiErodeBorder_8u_C1R_Ctx(b.src, w, size, origin, b.extra, w, size, ones, {k, 1}, {k / 2, 0}, border, stream);
            return across | nppiErodeBorder_8u_C1R_Ctx(b.extra, w, size, origin, b.dst, w, size, ones, {1, k}, {0, k / 2}, border, stream);
        });
    }
    row("adaptive mean 31 8UC1", [&](Buffers b) {
        return nppiFilterThresholdAdaptiveBoxBorder_8u_C1R_Ctx(b.src, w, size, origin, b.dst, w, size, {31, 31}, 5, 255, 0, border, stream);
    });
    const std::pair<int, NppiMaskSize> masks[] = {{5, NPP_MASK_SIZE_5_X_5}, {9, NPP_MASK_SIZE_9_X_9}, {15, NPP_MASK_SIZE_15_X_15}};
    for (const auto& mask : masks) {
        std::snprintf(name, sizeof name, "Gaussian %dx%d 8UC1", mask.first, mask.first);
        row(name, [&](Buffers b) {
            return nppiFilterGaussBorder_8u_C1R_Ctx(b.src, w, size, origin, b.dst, w, size, mask.second, border, stream);
        });
        std::snprintf(name, sizeof name, "Gaussian %dx%d 8UC3", mask.first, mask.first);
        row(name, [&](Buffers b) {
            return nppiFilterGaussBorder_8u_C3R_Ctx(b.src, 3 * w, size, origin, b.dst, 3 * w, size, mask.second, border, stream);
        });
    }
    row("Sobel 3x3 8UC1 to 16S", [&](Buffers b) {
        return nppiFilterSobelVertBorder_8u16s_C1R_Ctx(b.src, w, size, origin, (Npp16s*)b.dst, 2 * w, size, NPP_MASK_SIZE_3_X_3, border, stream);
    });
    row("histogram 8UC1", [&](Buffers b) {
        return nppiHistogramEven_8u_C1R_Ctx(b.src, w, size, (Npp32s*)b.dst, 257, 0, 256, work, stream);
    });

    // The benchmark's reductions end with the result on the host, so these do too.
    const auto fetched = [](Buffers b, int status) {
        double result[4];
        return status | int(cudaMemcpy(result, b.dst, sizeof result, cudaMemcpyDeviceToHost));
    };
    row("sum 8UC1", [&](Buffers b) { return fetched(b, nppiSum_8u_C1R_Ctx(b.src, w, size, work, (Npp64f*)b.dst, stream)); });
    row("min_max_loc 8UC1", [&](Buffers b) {
        NppiPoint* places = (NppiPoint*)b.dst + 1;
        return fetched(b, nppiMinMaxIndx_8u_C1R_Ctx(b.src, w, size, b.dst, b.dst + 4, places, places + 1, work, stream));
    });
    row("mean_std_dev 8UC1", [&](Buffers b) {
        return fetched(b, nppiMean_StdDev_8u_C1R_Ctx(b.src, w, size, work, (Npp64f*)b.dst, (Npp64f*)b.dst + 1, stream));
    });

    row("BGR to gray 8UC3", [&](Buffers b) { return nppiRGBToGray_8u_C3C1R_Ctx(b.src, 3 * w, b.dst, w, size, stream); });
    row("BGR to RGB 8UC3", [&](Buffers b) {
        const int order[] = {2, 1, 0};
        return nppiSwapChannels_8u_C3R_Ctx(b.src, 3 * w, b.dst, 3 * w, size, order, stream);
    });
    row("threshold 8UC1", [&](Buffers b) {
        return nppiCompareC_8u_C1R_Ctx(b.src, w, 100, b.dst, w, size, NPP_CMP_GREATER, stream);
    });
    row("compare 32FC1", [&](Buffers b) {
        return nppiCompareC_32f_C1R_Ctx((Npp32f*)b.src, 4 * w, 99.5f, b.dst, w, size, NPP_CMP_GREATER, stream);
    });
    row("add_scalar 8UC3", [&](Buffers b) {
        const Npp8u means[] = {104, 117, 123};
        return nppiAddC_8u_C3RSfs_Ctx(b.src, 3 * w, means, b.dst, 3 * w, size, 0, stream);
    });
    row("add 8UC3", [&](Buffers b) {
        return nppiAdd_8u_C3RSfs_Ctx(b.src, 3 * w, b.extra, 3 * w, b.dst, 3 * w, size, 0, stream);
    });
    row("absdiff 8UC3", [&](Buffers b) {
        return nppiAbsDiff_8u_C3R_Ctx(b.src, 3 * w, b.extra, 3 * w, b.dst, 3 * w, size, stream);
    });
    row("norm L2 of two 8UC3", [&](Buffers b) {
        return fetched(b, nppiNormDiff_L2_8u_C3R_Ctx(b.src, 3 * w, b.extra, 3 * w, size, (Npp64f*)b.dst, work, stream));
    });
    row("median 3 8UC1", [&](Buffers b) {
        return nppiFilterMedianBorder_8u_C1R_Ctx(b.src, w, size, origin, b.dst, w, size, {3, 3}, {1, 1}, work, border, stream);
    });

    const NppiRect whole{0, 0, w, size.height};
    row("resize linear 2/3 8UC3", [&](Buffers b) {
        const NppiSize less{w * 2 / 3, size.height * 2 / 3};
        return nppiResize_8u_C3R_Ctx(b.src, 3 * w, size, whole, b.dst, 3 * less.width, less, {0, 0, less.width, less.height},
                                     NPPI_INTER_LINEAR, stream);
    });
    row("warp_affine 8UC3", [&](Buffers b) {
        // Turned by 7 degrees about the centre, and enlarged by a twentieth.
        const double angle = 7 * M_PI / 180, c = 1.05 * std::cos(angle), s = 1.05 * std::sin(angle);
        const double x = w / 2.0, y = size.height / 2.0;
        const double matrix[2][3] = {{c, s, x - c * x - s * y}, {-s, c, y + s * x - c * y}};
        return nppiWarpAffine_8u_C3R_Ctx(b.src, size, 3 * w, whole, b.dst, 3 * w, whole, matrix, NPPI_INTER_LINEAR, stream);
    });
}
