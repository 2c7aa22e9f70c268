/* Resolves the links that need no URL parser, which is nine in ten: paths of ordinary characters on the page's host. */

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST = 2048 };

/* A parser escapes none of these, and none of them starts a scheme, a query or a session id. */
static const char ORDINARY[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-~%+,=&@$!*";
static bool is_ordinary[256];

/* Whether the path stays as it is in a URL. A part that starts with a dot, or with an escaped one, may not. */
static bool is_plain(const char *path, const char *end) {
    for (const char *at = path; at < end; at++) {
        if (!is_ordinary[(unsigned char)*at]) return false;
        if ((at == path || at[-1] == '/') && (*at == '.' || !strncmp(at, "%2", 2))) return false;
    }
    return true;
}

/* The URL of `href` in `folder`, whose first `origin` bytes are its scheme and host; or None if it is not plain. */
static PyObject *join(const char *folder, size_t kept, size_t origin, PyObject *href) {
    Py_ssize_t size;
    const char *path = PyUnicode_AsUTF8AndSize(href, &size);
    if (!path) PyErr_Clear(); /* it holds half of a surrogate pair */
    if (!path || !size || kept + size > LONGEST) Py_RETURN_NONE;
    const char *end = path + size;
    if (!strncmp(path, folder, origin + 1)) {
        path += origin + 1, kept = origin + 1;
    } else if (path[0] == '/') {
        if (path[1] == '/') Py_RETURN_NONE;
        path += 1, kept = origin + 1;
    } else {
        for (path += strncmp(path, "./", 2) ? 0 : 2; !strncmp(path, "../", 3); path += 3)
            while (kept > origin + 1 && folder[--kept - 1] != '/') {}
    }
    if (!is_plain(path, end)) Py_RETURN_NONE;
    char url[LONGEST];
    memcpy(url, folder, kept);
    memcpy(url + kept, path, end - path);
    return PyUnicode_DecodeUTF8(url, kept + (end - path), NULL);
}

static PyObject *join_plain(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *folder;
    PyObject *hrefs;
    if (!PyArg_ParseTuple(arguments, "sO!", &folder, &PyList_Type, &hrefs)) return NULL;
    size_t size = strlen(folder);
    const char *host = strstr(folder, "://"), *path = host ? strchr(host + 3, '/') : NULL;
    if (!path || folder[size - 1] != '/') return PyErr_Format(PyExc_ValueError, "%s is no folder", folder);

    PyObject *targets = PyDict_New();
    for (Py_ssize_t index = 0; targets && index < PyList_Size(hrefs); index++) {
        PyObject *href = PyList_GetItem(hrefs, index);
        if (PyDict_GetItem(targets, href)) continue;
        PyObject *url = join(folder, size, path - folder, href);
        if (!url || PyDict_SetItem(targets, href, url)) Py_CLEAR(targets);
        Py_XDECREF(url);
    }
    return targets;
}

PyMODINIT_FUNC PyInit__join(void) {
    static PyMethodDef functions[] = {
        {"join_plain", join_plain, METH_VARARGS, "For each distinct link its URL in a folder, or None."},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_join", .m_size = -1, .m_methods = functions};
    for (const char *byte = ORDINARY; *byte; byte++) is_ordinary[(unsigned char)*byte] = true;
    return PyModule_Create(&definition);
}
