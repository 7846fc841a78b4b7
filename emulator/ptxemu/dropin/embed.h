/* Calls into Python from any thread. The C API is found at run time, so no Python headers are needed. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "generated.h"

enum { UNREACHABLE = -1, FINALIZED = -2, INTERRUPTED = -3 };
enum { FILE_INPUT = 257 }; /* Py_file_input */

#define PYTHON_API(F) \
    F(int, Py_IsInitialized, void) \
    F(void, Py_InitializeEx, int) \
    F(void, Py_DecRef, void *) \
    F(void *, PyEval_SaveThread, void) \
    F(int, PyGILState_Ensure, void) \
    F(void, PyGILState_Release, int) \
    F(void *, PyDict_New, void) \
    F(void *, PyDict_GetItemString, void *, const char *) \
    F(void *, PyRun_StringFlags, const char *, int, void *, void *, void *) \
    F(int, PyCallable_Check, void *) \
    F(void *, PyBytes_FromStringAndSize, const void *, intptr_t) \
    F(void *, PyObject_CallFunction, void *, const char *, ...) \
    F(long, PyLong_AsLong, void *) \
    F(int, PyErr_ExceptionMatches, void *) \
    F(void, PyErr_Clear, void) \
    F(void, PyErr_Print, void) \
    F(void, PyErr_SetInterrupt, void)

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
PYTHON_API(DECLARE)

static int has_python;

static int find_api(void) {
#define FIND(result, name, ...) if (!(*(void **)&name = dlsym(RTLD_DEFAULT, #name))) return 0;
    PYTHON_API(FIND)
    return 1;
}

/* A process that is not Python gets the one that built this library. */
static void find_python(void) {
    if ((has_python = find_api())) return;
    if (!dlopen((const char *)LIBPYTHON, RTLD_NOW | RTLD_GLOBAL) || !find_api()) {
        fprintf(stderr, "ptxemu: this process is not Python, and %s cannot be loaded into it. "
                        "Install ptxconform in a Python that has a shared library\n", LIBPYTHON);
        return;
    }
    wchar_t *(*decode)(const unsigned char *, size_t *) = dlsym(RTLD_DEFAULT, "Py_DecodeLocale");
    void (*set_program)(wchar_t *) = dlsym(RTLD_DEFAULT, "Py_SetProgramName");
    if (decode && set_program) set_program(decode(PYTHON, NULL));
    Py_InitializeEx(0);
    PyEval_SaveThread();
    has_python = 1;
}

static long report_exception(void) {
    if (!PyErr_ExceptionMatches(*(void **)dlsym(RTLD_DEFAULT, "PyExc_KeyboardInterrupt"))) {
        PyErr_Print();
        return UNREACHABLE;
    }
    PyErr_Clear();
    PyErr_SetInterrupt(); /* the caller gets its KeyboardInterrupt when we return */
    return INTERRUPTED;
}

static long call_with_lock(const char *text, const void *words, size_t size) {
    static void *entry;
    if (!entry) {
        void *names = PyDict_New();
        if (!PyRun_StringFlags((const char *)BOOTSTRAP, FILE_INPUT, names, names, NULL)) return report_exception();
        entry = PyDict_GetItemString(names, "entry");
    }
    if (!PyCallable_Check(entry)) return UNREACHABLE;
    void *result = PyObject_CallFunction(entry, "yN", text, PyBytes_FromStringAndSize(words, size));
    if (!result) return report_exception();
    long status = PyLong_AsLong(result);
    Py_DecRef(result);
    return status;
}

/* Returns entry(text, words), both as bytes, or else one of the negative codes above. */
static long call_python(const char *text, const void *words, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    if (!has_python) return UNREACHABLE;
    if (!Py_IsInitialized()) return FINALIZED;
    int lock = PyGILState_Ensure();
    long status = call_with_lock(text, words, size);
    PyGILState_Release(lock);
    return status;
}
