/* The entry point that gpuocelot gives tinygrad. It cannot return an error, so a failure ends the process. */

#include "embed.h"

#include <unistd.h>

enum { MAX_ARGUMENTS = 4096 };

static void fail(const char *reason) {
    if (reason) fprintf(stderr, "ptxemu: ptx_run %s\n", reason);
    fflush(NULL);
    _exit(1);
}

void ptx_run(const char *ptx, int count, void **arguments, int block_x, int block_y, int block_z,
             int grid_x, int grid_y, int grid_z, int shared) {
    if (!ptx || count < 0 || count > MAX_ARGUMENTS || (count && !arguments))
        fail("needs PTX text and an array of 0 to 4096 arguments");
    int64_t geometry[] = {block_x, block_y, block_z, grid_x, grid_y, grid_z, shared};
    char words[sizeof geometry + count * sizeof *arguments];
    memcpy(words, geometry, sizeof geometry);
    if (count) memcpy(words + sizeof geometry, arguments, count * sizeof *arguments);
    long status = call_python(ptx, words, sizeof words);
    if (status == FINALIZED) fail("was called while Python is not running");
    if (status && status != INTERRUPTED) fail(NULL);
}
