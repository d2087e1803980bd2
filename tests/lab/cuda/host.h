/* The simulated host, as the lab's other stand-ins describe it in files. */
#include <stdbool.h>
#include <stddef.h>

struct gpu {
    char address[32];
    size_t memory;
};

/* Returns what cuInit would for the host as a whole. */
int read_host(void);
bool find_gpu(const char *uuid, struct gpu *gpu);
/* Whether the fault is on for this GPU and the loaded driver. A word that fits the format changes the number. */
bool has_fault(const struct gpu *gpu, const char *name, const char *format, int *number);
