/* The numbers of a source's distinct ASCII words, as `_number_slowly` in index.py gives them, but in no order. */

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ODD 0x9E3779B97F4A7C15ULL
#define RECENT_BITS 13

static unsigned char lower[256]; /* zero for a byte that parts words */

static size_t joiner_at(const unsigned char *at, size_t left) {
    if (left >= 2 && at[0] == 0xC2 && at[1] == 0xAD) return 2;
    return left >= 5 && (!memcmp(at, "&shy;", 5) || !memcmp(at, "<wbr>", 5)) ? 5 : 0;
}

/* A word that comes again is nearly always still in `recent`. If not, it is listed twice, which does no harm. */
static size_t number(const unsigned char *source, size_t size, uint32_t *numbers, bool *is_plain) {
    uint32_t recent[1 << RECENT_BITS] = {0};
    size_t count = 0, at = 0;
    while (at < size) {
        for (; at < size && !lower[source[at]]; at++) {
            unsigned char byte = source[at], next = source[at + 1]; /* a bytes object ends in a zero */
            if (byte >= 0xCE ? byte != 0xE2 : byte == '&' && next == '#') *is_plain = false;
            if ((next == 's' || next == 'w') && joiner_at(source + at, size - at) == 5) at += 4;
        }
        uint64_t start = 0, length = 0;
        for (size_t skipped = 1; skipped; at += skipped) {
            for (; at < size && lower[source[at]]; at++, length++)
                if (length < 8) start |= (uint64_t)lower[source[at]] << 8 * length;
            skipped = at < size ? joiner_at(source + at, size - at) : 0;
        }
        uint32_t hash = (start + length) * ODD >> 32, *slot = &recent[hash >> (32 - RECENT_BITS)];
        numbers[count] = hash;
        count += length && *slot != hash;
        *slot = hash;
    }
    return count;
}

static PyObject *number_words(PyObject *Py_UNUSED(module), PyObject *bytes) {
    char *source;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &source, &size)) return NULL;
    uint32_t *numbers = malloc(sizeof *numbers * (size / 2 + 2));
    if (!numbers) return PyErr_NoMemory();
    bool is_plain = true;
    size_t count = number((unsigned char *)source, size, numbers, &is_plain);
    PyObject *words = PyBytes_FromStringAndSize((char *)numbers, count * sizeof *numbers);
    free(numbers);
    return words ? Py_BuildValue("NN", words, PyBool_FromLong(is_plain)) : NULL;
}

static PyMethodDef functions[] = {
    {"number_words", number_words, METH_O, "The numbers, and whether the source is sure to have no other script."},
    {0},
};

PyMODINIT_FUNC PyInit__words(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_words", .m_size = -1, .m_methods = functions};
    for (int byte = 0; byte < 128; byte++) {
        int small = byte | 0x20;
        lower[byte] = byte >= '0' && byte <= '9' ? byte : small >= 'a' && small <= 'z' ? small : 0;
    }
    return PyModule_Create(&definition);
}
