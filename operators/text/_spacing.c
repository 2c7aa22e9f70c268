/* The tokenizer's pass over a text. It knows nothing of Unicode but UTF-8: tokens.py fills its table as needed. */

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* A character's entry has its kind in the top byte, and its lower case below. */
enum { UNKNOWN, SEPARATOR, LETTER, UNSPACED, SPECIAL };
enum { CHARACTERS = 0x110000, PAGE_BITS = 10, MOST_GROWTH = 3 };

typedef unsigned char byte;
typedef struct {
    const byte *start;
    Py_ssize_t size;
} Text;

static byte ascii[128];

static uint32_t read_character(const byte **at, const byte *end) {
    byte lead = *(*at)++;
    int more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
    uint32_t code = lead & (0x3F >> more);
    while (more-- && *at < end) code = code << 6 | (*(*at)++ & 0x3F);
    return code < CHARACTERS ? code : 0xFFFD;
}

static byte *write_character(byte *out, uint32_t code) {
    int more = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : code >= 0x80;
    *out++ = more ? (0xFF80 >> more | code >> 6 * more) : code;
    while (more--) *out++ = 0x80 | (code >> 6 * more & 0x3F);
    return out;
}

/* Writes each word with a space after it. Returns the end, or NULL if the table cannot tell. */
static byte *space_text(Text text, byte *out, const uint32_t *table, byte *wanted_pages) {
    const byte *at = text.start, *end = at + text.size;
    bool is_told = true, in_word = false;
    uint32_t previous = 0;
    size_t run = 0; /* of unspaced characters, which give overlapping pairs */
    while (at < end) {
        if (*at < 0x80) {
            if (run) *out++ = ' ', run = 0;
            for (; at < end && *at < 0x80; at++) {
                bool is_letter = (*out = ascii[*at]) != ' ';
                out += is_letter | in_word;
                in_word = is_letter;
            }
            continue;
        }
        uint32_t code = read_character(&at, end), kind = table[code] >> 24, lower = table[code] & 0x1FFFFF;
        if (kind == UNKNOWN) wanted_pages[code >> PAGE_BITS] = true;
        if (kind == UNKNOWN || kind == SPECIAL) is_told = false;
        if ((run && kind != UNSPACED) || (in_word && kind != LETTER)) *out++ = ' ';
        if (kind == UNSPACED && run >= 2) *out++ = ' ', out = write_character(out, previous);
        if (kind == LETTER || kind == UNSPACED) out = write_character(out, previous = lower);
        in_word = kind == LETTER;
        run = kind == UNSPACED ? run + 1 : 0;
    }
    if (in_word || run) *out++ = ' ';
    return is_told ? out : NULL;
}

/* Replaces each text by its place in `out`, or by NULL. */
static void space_all(Text *texts, Py_ssize_t count, byte *out, const uint32_t *table, byte *wanted_pages) {
    for (Py_ssize_t index = 0; index < count; index++) {
        byte *end = space_text(texts[index], out, table, wanted_pages);
        texts[index] = (Text){end ? out : NULL, end && end > out ? end - out - 1 : 0};
        if (end) out = end;
    }
}

static PyObject *space_words(PyObject *module, PyObject *arguments) {
    PyObject *given, *results = NULL;
    Py_buffer table, pages;
    if (!PyArg_ParseTuple(arguments, "O!y*w*", &PyTuple_Type, &given, &table, &pages)) return NULL;
    Py_ssize_t count = PyTuple_Size(given);
    size_t room = 1;
    Text *texts = calloc(count + 1, sizeof(Text));
    byte *out = NULL;
    if (table.len != 4 * CHARACTERS || pages.len != CHARACTERS >> PAGE_BITS) {
        PyErr_SetString(PyExc_ValueError, "the tables have the wrong sizes");
        goto done;
    }
    for (Py_ssize_t index = 0; texts && index < count; index++) {
        Text *text = &texts[index];
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(given, index), (char **)&text->start, &text->size)) goto done;
        room += MOST_GROWTH * text->size + 2;
    }
    if (!texts || !(out = malloc(room))) {
        PyErr_NoMemory();
        goto done;
    }
    Py_BEGIN_ALLOW_THREADS
    space_all(texts, count, out, table.buf, pages.buf);
    Py_END_ALLOW_THREADS
    results = PyList_New(count);
    for (Py_ssize_t index = 0; results && index < count; index++) {
        Text text = texts[index];
        PyObject *result = text.start ? PyBytes_FromStringAndSize((char *)text.start, text.size) : Py_NewRef(Py_None);
        if (!result || PyList_SetItem(results, index, result)) Py_CLEAR(results);
    }
done:
    free(out);
    free(texts);
    PyBuffer_Release(&table);
    PyBuffer_Release(&pages);
    return results;
}

PyMODINIT_FUNC PyInit__spacing(void) {
    static PyMethodDef functions[] = {
        {"space_words", space_words, METH_VARARGS, "Each text's words with a space between them, or None."},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_spacing", .m_size = -1, .m_methods = functions};
    for (int code = 0; code < 128; code++) {
        bool is_letter = (code | 32) >= 'a' && (code | 32) <= 'z', is_digit = code >= '0' && code <= '9';
        ascii[code] = is_letter ? code | 32 : is_digit ? code : ' ';
    }
    return PyModule_Create(&definition);
}
