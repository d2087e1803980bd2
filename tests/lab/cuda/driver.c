/* Stand-in for libcuda.so.1, after the declarations and comments of cuda.h 12.9, which also supplies the _v2 names.
 *
 * It keeps the awkward parts: calls need cuInit and a current context, CUDA_VISIBLE_DEVICES numbers the devices, a
 * kernel's error shows only at the next wait and then sticks, SM numbers have gaps, and new memory is not zeroed.
 * It runs no PTX. It knows the probe's kernels by name, and a large buffer remembers its pattern instead of its words.
 */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"

enum { SMS = 16, BLOCKS_PER_SM = 2, THREADS = 256, MOST_GPUS = 16, MOST_BUFFERS = 2048, STUCK_BIT = 8 };
#define CONTEXT_MEMORY ((size_t)300 << 20)
#define LARGEST_REAL_BUFFER ((size_t)1 << 20)
/* Per second. */
#define FLOPS 6400e9
#define MEMORY_BYTES 1800e9
#define HOST_BYTES 51e9
#define PEER_BYTES 240e9

struct CUctx_st {
    struct gpu gpu;
    size_t used;
    bool retained, reaches[MOST_GPUS];
};
struct CUevent_st {
    double at;
};
struct CUmod_st {
    char *ptx;
    CUcontext context;
};
struct CUfunc_st {
    CUresult (*run)(void **parameters, unsigned blocks);
    CUcontext context;
};
struct buffer {
    CUcontext context; /* NULL for the host's pinned memory. */
    size_t offset, size, patterned;
    uint32_t factor, start, *words;
    bool damaged;
};

static struct CUctx_st contexts[MOST_GPUS];
static struct buffer buffers[MOST_BUFFERS];
static CUcontext current;
static int gpus;
static CUresult pending, sticky;
static bool hanging;
static double now;

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error
#define NEED_DEVICE(device)         \
    REQUIRE(gpus, NOT_INITIALIZED); \
    REQUIRE(device >= 0 && device < gpus, INVALID_DEVICE)
#define NEED_CONTEXT                                        \
    REQUIRE(gpus, NOT_INITIALIZED);                         \
    REQUIRE(current && current->retained, INVALID_CONTEXT); \
    if (sticky) return sticky

static bool fault(const char *name) { return has_fault(&current->gpu, name, NULL, NULL); }

static double kept(CUcontext context, const char *name, int percent) {
    return has_fault(&context->gpu, name, "%d%%", &percent) ? 1 - percent / 100.0 : 1;
}
static double speed(void) { return kept(current, "cuda_slow", 30); }
static double link_speed(CUcontext context) { return kept(context, "cuda_slow_link", 75); }

/* Addresses need all of their 64 bits. */
static CUdeviceptr address_of(struct buffer *buffer) { return (CUdeviceptr)(buffer - buffers + 1) << 36; }

static struct buffer *buffer_at(CUdeviceptr address, size_t size, CUcontext owner) {
    size_t index = (address >> 36) - 1;
    if (index >= MOST_BUFFERS || address != address_of(&buffers[index])) return NULL;
    return size && size <= buffers[index].size && buffers[index].context == owner ? &buffers[index] : NULL;
}

static uint32_t *words_at(CUdeviceptr address, size_t count) {
    struct buffer *buffer = buffer_at(address, 4 * count, current);
    return buffer ? buffer->words : NULL;
}

static CUresult allocate(CUdeviceptr *address, size_t size, CUcontext owner) {
    struct buffer *buffer = buffers;
    while (buffer < buffers + MOST_BUFFERS && buffer->size) buffer++;
    REQUIRE(size, INVALID_VALUE);
    REQUIRE(buffer < buffers + MOST_BUFFERS, OUT_OF_MEMORY);
    *buffer = (struct buffer){.context = owner, .offset = owner ? owner->used : 0, .size = size};
    if (size <= LARGEST_REAL_BUFFER) buffer->words = memset(malloc(size), 0xA5, size);
    if (owner) owner->used += size;
    *address = address_of(buffer);
    return CUDA_SUCCESS;
}

static CUresult copy(struct buffer *to, struct buffer *from, size_t size, double seconds, bool damages) {
    REQUIRE(to && from, INVALID_VALUE);
    to->patterned = from->patterned < size ? from->patterned : size;
    to->factor = from->factor;
    to->start = from->start;
    to->damaged = from->damaged || damages;
    now += seconds;
    return CUDA_SUCCESS;
}

#define POINTER(index) (*(CUdeviceptr *)parameters[index])
#define NUMBER(index) (*(uint32_t *)parameters[index])
#define REAL(index) (*(float *)parameters[index])

static uint32_t sm_of(unsigned block) { return block % SMS * 3 / 2; }

static CUresult known(void **parameters, unsigned blocks) {
    uint32_t *out = words_at(POINTER(0), blocks * THREADS), *places = words_at(POINTER(1), blocks), mixed[THREADS];
    uint32_t *arrived = words_at(POINTER(2), 1);
    REQUIRE(out && places && arrived, ILLEGAL_ADDRESS);
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        uint32_t x = thread;
        for (uint32_t round = 0; round < NUMBER(3); round++) {
            x = x * 1664525 + 1013904223;
            x ^= x >> 15;
            x += (uint32_t)((float)(x & 4095) * (float)(x >> 20) + (float)(x & 4095));
            x ^= (uint32_t)((uint64_t)((double)(x >> 6) * (x >> 6) + (x >> 6)) >> 20);
        }
        mixed[thread] = x;
    }
    bool wrong = fault("cuda_wrong");
    for (unsigned block = 0; block < blocks; block++) {
        /* Blocks that do not wait for each other, or are too few to fill the GPU, may share SMs. */
        places[block] = sm_of(*arrived || blocks < SMS * BLOCKS_PER_SM ? block / BLOCKS_PER_SM / 2 : block);
        for (unsigned thread = 0; thread < THREADS; thread++)
            out[block * THREADS + thread] = 3 * mixed[thread] + mixed[THREADS - 1 - thread];
        if (wrong && places[block] == sm_of(SMS - 1)) out[block * THREADS + 7] ^= 1 << 12;
    }
    *arrived += blocks;
    now += 50e-6;
    return CUDA_SUCCESS;
}

static CUresult arithmetic(void **parameters, unsigned blocks) {
    uint32_t *out = words_at(POINTER(0), blocks * THREADS), rounds = NUMBER(1);
    REQUIRE(out, ILLEGAL_ADDRESS);
    /* Eight chains each take eight pairs of steps in a round. With a sign of -1, a pair adds this much. */
    uint32_t gain = REAL(2) == -1 ? REAL(4) - REAL(3) : 0;
    for (unsigned each = 0; each < blocks * THREADS; each++)
        out[each] += 64 * (each % THREADS) + 28 + 64 * rounds * gain;
    now += 256.0 * rounds * blocks * THREADS / FLOPS / speed();
    return CUDA_SUCCESS;
}

static CUresult fill(void **parameters, unsigned blocks) {
    size_t size = 4 * (size_t)NUMBER(1);
    struct buffer pattern = {.patterned = size, .factor = NUMBER(2), .start = NUMBER(3)};
    return copy(buffer_at(POINTER(0), size, current), &pattern, size, size / MEMORY_BYTES, false)
               ? CUDA_ERROR_ILLEGAL_ADDRESS
               : CUDA_SUCCESS;
}

static CUresult check(void **parameters, unsigned blocks) {
    size_t size = 4 * (size_t)NUMBER(1);
    struct buffer *buffer = buffer_at(POINTER(0), size, current);
    uint32_t *report = words_at(POINTER(4), 2);
    int mib = 100;
    REQUIRE(buffer && report, ILLEGAL_ADDRESS);
    now += size / MEMORY_BYTES;
    bool stuck = has_fault(&current->gpu, "cuda_bad_memory", "%dMiB", &mib);
    size_t cell = ((size_t)mib << 20) - buffer->offset;
    stuck = stuck && cell < size && !((cell / 4 * buffer->factor + buffer->start) & STUCK_BIT);
    if (buffer->patterned < size || buffer->factor != NUMBER(2) || buffer->start != NUMBER(3)) {
        report[0] += NUMBER(1);
        report[1] = UINT32_MAX;
    } else if (stuck || buffer->damaged) {
        report[0] += 1;
        report[1] |= STUCK_BIT;
    }
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(short_name)                   \
    case CUDA_ERROR_##short_name:          \
        *name = "CUDA_ERROR_" #short_name; \
        return CUDA_SUCCESS;
    switch (error) {
        NAME(INVALID_VALUE) NAME(OUT_OF_MEMORY) NAME(NOT_INITIALIZED) NAME(STUB_LIBRARY) NAME(DEVICE_UNAVAILABLE)
        NAME(NO_DEVICE) NAME(INVALID_DEVICE) NAME(INVALID_CONTEXT) NAME(ECC_UNCORRECTABLE) NAME(INVALID_PTX)
        NAME(NVLINK_UNCORRECTABLE) NAME(INVALID_HANDLE) NAME(NOT_FOUND) NAME(ILLEGAL_ADDRESS) NAME(LAUNCH_TIMEOUT)
        NAME(LAUNCH_FAILED) NAME(SYSTEM_NOT_READY) NAME(SYSTEM_DRIVER_MISMATCH) NAME(UNKNOWN)
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuInit(unsigned flags) {
    int error = read_host(), count = 0;
    char *rest, *visible = strdup(getenv("CUDA_VISIBLE_DEVICES") ?: "");
    REQUIRE(!flags, INVALID_VALUE);
    if (error) return error;
    /* The list ends at its first unknown entry. */
    for (char *uuid = strtok_r(visible, ",", &rest); uuid && count < MOST_GPUS; uuid = strtok_r(NULL, ",", &rest)) {
        struct gpu *gpu = &contexts[count].gpu;
        if (!find_gpu(uuid, gpu) || has_fault(gpu, "mig_enabled", NULL, NULL)) break;
        error = CUDA_ERROR_UNKNOWN;
        if (has_fault(gpu, "cuda_fails", NULL, NULL) || has_fault(gpu, "cuda_start_error", "error%d", &error))
            return error;
        count++;
    }
    gpus = count;
    return gpus ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    NEED_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    NEED_DEVICE(device);
    REQUIRE(which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT || which == CU_DEVICE_ATTRIBUTE_INTEGRATED, INVALID_VALUE);
    *value = which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? SMS : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
    NEED_DEVICE(device);
    unsigned domain, bus;
    sscanf(contexts[device].gpu.address, "%x:%x", &domain, &bus);
    snprintf(text, size, "%04X:%02X:00.0", domain, bus);
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    NEED_DEVICE(device);
    NEED_DEVICE(peer);
    *can = device != peer;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    NEED_DEVICE(device);
    REQUIRE(!has_fault(&contexts[device].gpu, "reset_required", NULL, NULL), DEVICE_UNAVAILABLE);
    *context = &contexts[device];
    contexts[device].retained = true;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    NEED_DEVICE(device);
    REQUIRE(contexts[device].retained, INVALID_CONTEXT);
    contexts[device].retained = false;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    REQUIRE(gpus, NOT_INITIALIZED);
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    NEED_CONTEXT;
    while (hanging) pause();
    return sticky = pending;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    NEED_CONTEXT;
    REQUIRE(peer != current && !flags, INVALID_VALUE);
    REQUIRE(!current->reaches[peer - contexts], PEER_ACCESS_ALREADY_ENABLED);
    current->reaches[peer - contexts] = true;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    NEED_CONTEXT;
    char *log = NULL;
    size_t size = 0;
    for (unsigned each = 0; each < count; each++) {
        if (options[each] == CU_JIT_ERROR_LOG_BUFFER) log = values[each];
        if (options[each] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) size = (size_t)values[each];
    }
    if (fault("cuda_ptx_refused")) {
        if (log) snprintf(log, size, "ptxas fatal   : Ptx assembly aborted due to errors");
        return CUDA_ERROR_INVALID_PTX;
    }
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){strdup(image), current};
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    NEED_CONTEXT;
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    REQUIRE(strstr(module->ptx, entry), NOT_FOUND);
    *function = calloc(1, sizeof **function);
#define KERNEL(kernel) \
    if (!strcmp(name, #kernel)) **function = (struct CUfunc_st){kernel, module->context};
    KERNEL(known) KERNEL(arithmetic) KERNEL(fill) KERNEL(check)
    return (*function)->run ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads, size_t shared) {
    NEED_CONTEXT;
    *blocks = BLOCKS_PER_SM * THREADS / threads;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **parameters,
                        void **extra) {
    NEED_CONTEXT;
    int error = CUDA_ERROR_LAUNCH_FAILED;
    REQUIRE(function->context == current, INVALID_HANDLE);
    REQUIRE(grid_x && block_x == THREADS && grid_y * grid_z * block_y * block_z == 1 && !extra, INVALID_VALUE);
    if (fault("cuda_crashes")) abort();
    hanging = fault("cuda_hangs");
    if (has_fault(&current->gpu, "cuda_kernel_error", "error%d", &error)) pending = error;
    if (!pending) pending = function->run(parameters, grid_x);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    NEED_CONTEXT;
    *total = current->gpu.memory;
    *available = *total - CONTEXT_MEMORY - current->used;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    NEED_CONTEXT;
    REQUIRE(CONTEXT_MEMORY + current->used + size <= current->gpu.memory, OUT_OF_MEMORY);
    return allocate(address, size, current);
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
    NEED_CONTEXT;
    CUdeviceptr address = 0;
    CUresult error = allocate(&address, size, NULL);
    *pointer = (void *)address;
    return error;
}

CUresult cuMemFree(CUdeviceptr address) {
    NEED_CONTEXT;
    struct buffer *buffer = buffer_at(address, 1, current);
    REQUIRE(buffer, INVALID_VALUE);
    current->used -= buffer->size;
    free(buffer->words);
    *buffer = (struct buffer){0};
    return CUDA_SUCCESS;
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned value, size_t count) {
    NEED_CONTEXT;
    uint32_t *words = words_at(address, count);
    REQUIRE(words, INVALID_VALUE);
    while (count--) words[count] = value;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    CUresult error = cuCtxSynchronize();
    if (error) return error;
    REQUIRE(words_at(from, size / 4), INVALID_VALUE);
    memcpy(to, words_at(from, size / 4), size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    NEED_CONTEXT;
    double seconds = size / HOST_BYTES / link_speed(current);
    return copy(buffer_at(to, size, current), buffer_at((CUdeviceptr)from, size, NULL), size, seconds, false);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    NEED_CONTEXT;
    double seconds = size / HOST_BYTES / link_speed(current);
    bool damages = fault("cuda_bad_copy");
    return copy(buffer_at((CUdeviceptr)to, size, NULL), buffer_at(from, size, current), size, seconds, damages);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    NEED_CONTEXT;
    double seconds = 2 * size / MEMORY_BYTES / speed();
    return copy(buffer_at(to, size, current), buffer_at(from, size, current), size, seconds, false);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size,
                           CUstream stream) {
    NEED_CONTEXT;
    /* Without peer access the copy still works, through the host. */
    double rate = from_context->reaches[to_context - contexts] ? PEER_BYTES : HOST_BYTES / 2;
    double there = link_speed(to_context), here = link_speed(from_context);
    double seconds = size / rate / (there < here ? there : here);
    bool damages = fault("cuda_bad_copy") || has_fault(&to_context->gpu, "cuda_bad_copy", NULL, NULL);
    return copy(buffer_at(to, size, to_context), buffer_at(from, size, from_context), size, seconds, damages);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    NEED_CONTEXT;
    *event = calloc(1, sizeof **event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    NEED_CONTEXT;
    event->at = now;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) { return cuCtxSynchronize(); }

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    NEED_CONTEXT;
    *milliseconds = (end->at - start->at) * 1000;
    return CUDA_SUCCESS;
}
