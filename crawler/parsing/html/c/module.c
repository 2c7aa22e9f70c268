/* The reader as a Python module. Nodes are given by their addresses, which selectolax calls `mem_id`. */

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "reader.h"

static int to_node(PyObject *address, void *node) { return (*(Node **)node = PyLong_AsVoidPtr(address)) != NULL; }

static int to_table(PyObject *rules, void *address) {
    Table *table = address;
    PyObject *name, *flags;
    for (Py_ssize_t position = 0; PyDict_Next(rules, &position, &name, &flags);) {
        const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
        if (!text) return 0;
        if (position >= MOST_RULES || strlen(text) > LONGEST_NAME) {
            PyErr_Format(PyExc_ValueError, "there is no room for the rule %R", name);
            return 0;
        }
        Rule *rule = &table->rules[position - 1];
        strcpy(rule->name, text);
        if (!PyArg_ParseTuple(flags, "II", &rule->clears, &rule->sets)) return 0;
    }
    return 1;
}

static PyObject *bind(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path, *classes;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "yO&O&O&y#", &path, to_table, &tags, to_table, &attributes, to_table, &styles,
                          &classes, &size))
        return NULL;
    if (size != CHARACTERS) return PyErr_Format(PyExc_ValueError, "expected %d classes of characters", CHARACTERS);
    set_characters(classes);
    return Py_BuildValue("z", bind_lexbor(path));
}

static PyObject *build(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Node *document;
    const char *markup, *passed;
    Py_ssize_t size;
    Limits limits;
    if (!PyArg_ParseTuple(arguments, "O&y#nnnd", to_node, &document, &markup, &size, &limits.nesting,
                          &limits.attributes, &limits.nodes, &limits.seconds))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    passed = build_tree(document, markup, size, limits);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("z", passed);
}

static PyObject *string(const char *data, size_t size) { return PyUnicode_DecodeUTF8(size ? data : "", size, "replace"); }

/* Takes over the reference to `item`, which may be NULL after an error. */
static bool add(PyObject *list, PyObject *item) {
    bool is_added = item && !PyList_Append(list, item);
    Py_XDECREF(item);
    return is_added;
}

static bool add_links(const Page *page, PyObject *hrefs, PyObject *anchors, PyObject *nofollow) {
    const Link *links = (const Link *)page->links.data;
    for (size_t index = 0, start = 0; index < page->links.size / sizeof(Link); start = links[index++].anchor_end) {
        Link link = links[index];
        if (!add(hrefs, string(link.href.data, link.href.size))) return false;
        if (link.nofollow && !add(nofollow, string(link.href.data, link.href.size))) return false;
        size_t size = link.anchor_end - start;
        if (anchors && !add(anchors, string(size ? page->anchors.data + start : "", size))) return false;
    }
    return true;
}

static PyObject *attribute(Node *element, const char *name) {
    size_t size = 0;
    const char *value = lexbor.attribute(element, name, strlen(name), &size);
    return string(value, size);
}

static bool add_notes(const Page *page, PyObject *notes) {
    for (size_t index = 0; index < page->noted.size / sizeof(Node *); index++) {
        Node *element = ((Node **)page->noted.data)[index];
        if (!add(notes, Py_BuildValue("sNNNN", lexbor.tag(element, NULL), attribute(element, "name"),
                                      attribute(element, "http-equiv"), attribute(element, "content"),
                                      attribute(element, "href"))))
            return false;
    }
    return true;
}

static PyObject *as_reading(const Page *page, bool with_anchors) {
    PyObject *hrefs = PyList_New(0), *anchors = PyList_New(0), *nofollow = PyList_New(0), *notes = PyList_New(0);
    PyObject *reading = NULL;
    if (hrefs && anchors && nofollow && notes && add_links(page, hrefs, with_anchors ? anchors : NULL, nofollow) &&
        add_notes(page, notes)) {
        PyObject *title = page->has_title ? string(page->title.data, page->title.size) : Py_NewRef(Py_None);
        reading = Py_BuildValue("NNOOOONn", title, string(page->text.data, page->text.size), hrefs, anchors, nofollow,
                                notes, PyBool_FromLong(page->hides), (Py_ssize_t)page->noscript_size);
    }
    Py_XDECREF(hrefs), Py_XDECREF(anchors), Py_XDECREF(nofollow), Py_XDECREF(notes);
    return reading;
}

static PyObject *read_page(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Node *document;
    int anchors;
    Page page = {0};
    if (!PyArg_ParseTuple(arguments, "O&p", to_node, &document, &anchors)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    read_tree(document, &page, true, anchors);
    Py_END_ALLOW_THREADS
    PyObject *reading = page.failed ? PyErr_NoMemory() : as_reading(&page, anchors);
    free_page(&page);
    return reading;
}

/* Most elements take less time than handing over the GIL would. */
static PyObject *read_text(PyObject *Py_UNUSED(module), PyObject *address) {
    Node *node;
    Page page = {0};
    if (!to_node(address, &node)) return NULL;
    read_tree(node, &page, false, false);
    PyObject *text = page.failed ? PyErr_NoMemory() : string(page.text.data, page.text.size);
    free_page(&page);
    return text;
}

static PyMethodDef functions[] = {
    {"bind", bind, METH_VARARGS, "Take lexbor and the rules. Returns what could not be found in lexbor, or None."},
    {"build", build, METH_VARARGS, "Parse markup into a document. Returns the limit that it is past, or None."},
    {"read_page", read_page, METH_VARARGS, "The fields of a document's `Reading`."},
    {"read_text", read_text, METH_O, "The text that a reader sees in a node."},
    {0},
};

PyMODINIT_FUNC PyInit__reader(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_reader", .m_size = -1, .m_methods = functions};
    return PyModule_Create(&definition);
}
