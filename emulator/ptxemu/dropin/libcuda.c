/* The stand-in driver's exports. */

#include "forward.h"

static const char *own_path;

__attribute__((constructor)) static void find_own_path(void) {
    Dl_info found;
    if (dladdr(&own_path, &found)) own_path = found.dli_fname;
}

static long forward(const char *name, struct arguments given) {
    given.library = own_path;
    long status = call_python(name, &given, sizeof given);
    if (status >= 0) return status;
    if (strstr(name, "cuGetError") && given.words[1]) {
        *(const char **)given.words[1] = NOT_RUNNING;
        return SUCCESS;
    }
    return status_without_python(name, status);
}

EXPORTS
