#include "host.h"

#include <cuda.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char machine[1 << 16], driver[64];

/* A test without a container keeps these files below LAB_ROOT. */
static const char *rooted(const char *path) {
    static char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", getenv("LAB_ROOT") ?: "", path);
    return whole;
}

static bool read_file(const char *path, char *text, size_t size) {
    FILE *file = fopen(path, "r");
    if (!file) return false;
    text[fread(text, 1, size - 1, file)] = 0;
    fclose(file);
    return true;
}

/* Returns the text that follows a key in machine.json, as json.dumps writes it. */
static const char *after(const char *text, const char *key) {
    char quoted[128];
    snprintf(quoted, sizeof quoted, "\"%s\": ", key);
    const char *found = text ? strstr(text, quoted) : NULL;
    return found ? found + strlen(quoted) : NULL;
}

int read_host(void) {
    if (!read_file(rooted("/etc/lab/machine.json"), machine, sizeof machine) ||
        !read_file(rooted("/sys/module/nvidia/version"), driver, sizeof driver))
        return CUDA_ERROR_NO_DEVICE;
    driver[strcspn(driver, "\n")] = 0;

    /* One build serves every driver, so its version is that of the NVML library beside it. */
    glob_t found;
    if (!glob(rooted("/usr/lib/*/libnvidia-ml.so.*.*"), 0, NULL, &found) &&
        strcmp(strstr(strrchr(found.gl_pathv[0], '/'), ".so.") + 4, driver))
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    if (access(rooted("/dev/nvidia-uvm"), F_OK)) return CUDA_ERROR_UNKNOWN;
    if (after(machine, "switches")[1] != '"' &&
        (access(rooted("/proc/driver/nvidia/fabric"), F_OK) || after(machine, "fabric_down")))
        return CUDA_ERROR_SYSTEM_NOT_READY;
    return CUDA_SUCCESS;
}

bool find_gpu(const char *uuid, struct gpu *gpu) {
    glob_t found;
    char text[4096];
    if (glob(rooted("/proc/driver/nvidia/gpus/*/information"), 0, NULL, &found)) return false;
    for (size_t each = 0; each < found.gl_pathc; each++) {
        if (!read_file(found.gl_pathv[each], text, sizeof text) || !strstr(text, uuid)) continue;
        sscanf(strstr(text, "Bus Location:"), "Bus Location: %31s", gpu->address);
        gpu->memory = (size_t)atol(after(strstr(machine, gpu->address), "memory_mib")) << 20;
        return true;
    }
    return false;
}

bool has_fault(const struct gpu *gpu, const char *name, const char *format, int *number) {
    const char *value = after(after(machine, "faults"), name);
    char words[256] = "", *rest;
    if (!value) return false;
    sscanf(value, "\"%255[^\"]", words);
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (strchr(word, ':')) {
            if (strcmp(word, gpu->address)) return false;
        } else if (!word[strspn(word, "0123456789.")]) {
            if (strncmp(word, driver, strlen(word))) return false;
        } else if (!format || sscanf(word, format, number) != 1) {
            fprintf(stderr, "The fault %s does not take the word %s.\n", name, word);
            exit(1);
        }
    }
    return true;
}
