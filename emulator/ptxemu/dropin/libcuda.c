/* The stand-in driver's exports. Each hands its name and its raw arguments to Python.
 *
 * One signature serves all. On x86-64 and AArch64, integers and pointers take one word each, floats have registers
 * of their own, and reading more of either than the caller passed is harmless.
 */

#include "embed.h"

enum { SUCCESS = 0, DEINITIALIZED = 4, UNKNOWN = 999 };

typedef uint64_t word;
struct arguments {
    word words[12];
    float floats[2];
    const char *library;
};

static const char *own_path;

__attribute__((constructor)) static void find_own_path(void) {
    Dl_info found;
    if (dladdr(&own_path, &found)) own_path = found.dli_fname;
}

/* Finalizers tidy up after Python has stopped taking calls, and nothing is left to do for them. */
static int tidies_up(const char *name) {
    static const char *const verbs[] = {"Destroy", "Free", "Unload", "Release", "Unregister", "Synchronize",
                                        "SetCurrent", "PushCurrent", "PopCurrent", NULL};
    for (const char *const *verb = verbs; *verb; verb++)
        if (strstr(name, *verb)) return 1;
    return 0;
}

static int forward(const char *name, struct arguments given) {
    long status = call_python(name, &given, sizeof given);
    if (status >= 0) return status;
    if (strstr(name, "cuGetError") && given.words[1]) {
        *(const char **)given.words[1] = "ptxemu is not running";
        return SUCCESS;
    }
    return status != FINALIZED ? UNKNOWN : tidies_up(name) ? SUCCESS : DEINITIALIZED;
}

#define EXPORT(name) \
    int name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, \
             float x, float y) { \
        return forward(#name, (struct arguments){{a, b, c, d, e, f, g, h, i, j, k, l}, {x, y}, own_path}); \
    }
EXPORTS
