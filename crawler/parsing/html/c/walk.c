/* One walk over a tree, without recursion. walk.py does the same in Python, and tests hold the two equal. */

#include "reader.h"

#include <stdlib.h>
#include <string.h>

Table tags, attributes, styles;
static uint8_t characters[CHARACTERS];

/* Buffers. One that could not grow says so, and takes nothing more. */

static bool reserve(Buffer *buffer, size_t more) {
    if (buffer->size + more > buffer->room && !buffer->failed) {
        size_t room = 2 * (buffer->size + more) + 1024;
        char *data = realloc(buffer->data, room);
        if (data) buffer->data = data, buffer->room = room;
        else buffer->failed = true;
    }
    return !buffer->failed;
}

static inline void append(Buffer *buffer, const void *data, size_t size) {
    if (size && reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
}

/* Text. What lies between two words is held back as a gap, until the second word shows that it is needed. */

typedef struct {
    Buffer *out;
    size_t start;
    bool one_line;
    bool in_gap, ends_block;
    size_t newlines;
    Buffer kept; /* the gap's preformatted spaces since its last line break */
} Writer;

static void end_block(Writer *writer) {
    writer->in_gap = writer->ends_block = true;
    writer->kept.size = 0;
}

static void end_line(Writer *writer) {
    writer->in_gap = true;
    writer->newlines++;
    writer->kept.size = 0;
}

static void write_gap(Writer *writer) {
    bool is_first = writer->out->size == writer->start;
    size_t newlines = writer->one_line || is_first ? 0 : writer->ends_block ? 1 : writer->newlines;
    size_t kept = writer->one_line ? 0 : writer->kept.size;
    for (size_t line = 0; line < newlines; line++) append(writer->out, "\n", 1);
    append(writer->out, writer->kept.data, kept);
    if (!newlines && !kept && !is_first) append(writer->out, " ", 1);
    writer->in_gap = writer->ends_block = false;
    writer->newlines = writer->kept.size = 0;
}

/* The class of the character at `at`, and its size. Characters past U+FFFF and invalid bytes are letters. */
static inline int classify(const uint8_t *at, const uint8_t *end, int *size) {
    *size = 1;
    if (at[0] < 0x80) return characters[at[0]];
    if (at[0] < 0xC2 || at[0] > 0xEF || end - at < 2 || (at[1] & 0xC0) != 0x80) return LETTER;
    if (at[0] < 0xE0) return *size = 2, characters[(at[0] & 0x1F) << 6 | (at[1] & 0x3F)];
    if (end - at < 3 || (at[2] & 0xC0) != 0x80 || (at[0] == 0xE0 && at[1] < 0xA0)) return LETTER;
    return *size = 3, characters[(at[0] & 0x0F) << 12 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F)];
}

/* Whether a byte is sure to be part of a letter. `set_characters` fills it. */
static bool is_letter[256];

void set_characters(const char classes[CHARACTERS]) {
    memcpy(characters, classes, sizeof characters);
    memset(is_letter, true, sizeof is_letter);
    for (unsigned code = 0; code < sizeof characters; code++)
        if (characters[code] != LETTER) is_letter[code < 0x80 ? code : code < 0x800 ? 0xC0 | code >> 6 : 0xE0 | code >> 12] = false;
}

/* Whether 8 bytes are printable ASCII, with a letter after each space. Each test leaves a byte's top bit set. */
static inline bool are_words(const uint8_t *at) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t bytes, following;
    memcpy(&bytes, at, 8), memcpy(&following, at + 1, 8);
    uint64_t printable = ~bytes & (bytes + (0x80 - ' ') * ones) & ~(bytes + ones);
    uint64_t letter = bytes + (0x80 - '!') * ones;
    uint64_t letter_follows = ~following & (following + (0x80 - '!') * ones) & ~(following + ones);
    return (printable & (letter | letter_follows) & 0x80 * ones) == 0x80 * ones;
}

/* The end of the words that start at `at`: single spaces between them need no change. */
static inline const uint8_t *end_of_words(const uint8_t *at, const uint8_t *end) {
    for (int size;; at += size) {
        while (end - at > 8 && are_words(at)) at += 8;
        while (end - at > 1 && is_letter[at[at[0] == ' ']]) at++;
        if (at == end || classify(at, end, &size) != LETTER) return at;
    }
}

static void write_text(Writer *writer, Span text, unsigned state) {
    const uint8_t *at = (const uint8_t *)text.data, *end = at + text.size;
    for (int size; at < end; at += size) {
        int kind = classify(at, end, &size);
        if (kind == LETTER) {
            const uint8_t *words = at;
            at = end_of_words(at, end), size = 0;
            if (writer->in_gap) write_gap(writer);
            append(writer->out, words, at - words);
        } else if (kind == NEWLINE && state & KEEPS_LINES) {
            end_line(writer);
        } else if (kind != DROPPED) {
            writer->in_gap = true;
            if (state & KEEPS_SPACES) append(&writer->kept, *at == '\t' ? "\t" : " ", 1);
            else while (at + size < end && at[size] == ' ') size++;
        }
    }
}

/* Rules */

static inline bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
static inline char lower(char byte) { return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte; }

static const Rule *find_rule(const Table *table, Span name) {
    static const Rule none;
    for (const Rule *rule = table->rules; name.size && name.size <= LONGEST_NAME && rule->name[0]; rule++)
        if (rule->name[0] == name.data[0] && strlen(rule->name) == name.size && !memcmp(rule->name, name.data, name.size))
            return rule;
    return &none;
}

static inline const Rule *rule_of(Table *table, Node *node, const char *(*name_of)(Node *, size_t *)) {
    uintptr_t id = lexbor.name_id(node);
    const Rule *rule = id < KNOWN_IDS ? table->by_id[id] : NULL;
    if (!rule) {
        Span name;
        name.data = name_of(node, &name.size);
        rule = find_rule(table, name);
        if (id < KNOWN_IDS) table->by_id[id] = rule;
    }
    return rule;
}

static inline bool is_named(const Rule *rule, const char *name) { return !memcmp(rule->name, name, strlen(name) + 1); }
static inline unsigned apply(const Rule *rule, unsigned state) { return (state & ~rule->clears) | rule->sets; }

/* Each declaration is looked up without its spaces, its capitals and "!important". */
static unsigned apply_style(Span style, unsigned state) {
    char declaration[LONGEST_NAME + 1];
    size_t size = 0;
    bool is_complete = false;
    for (size_t at = 0; at <= style.size; at++) {
        char byte = at < style.size ? style.data[at] : ';';
        is_complete |= byte == '!';
        if (byte == ';') {
            state = apply(find_rule(&styles, (Span){declaration, size}), state);
            size = 0, is_complete = false;
        } else if (!is_complete && !is_space(byte) && size < sizeof declaration) {
            declaration[size++] = lower(byte);
        }
    }
    return state;
}

/* The name must be in the table of attributes. */
static inline Span attribute(Node *element, const char *name) {
    Span value = {0};
    for (Node *each = lexbor.first_attribute(element); each; each = lexbor.next_attribute(each)) {
        if (!is_named(rule_of(&attributes, each, lexbor.attribute_name), name)) continue;
        value.data = lexbor.attribute_value(each, &value.size);
        break;
    }
    return value;
}

/* Whether a list of words, such as the value of `rel`, has this one in any case. */
static bool has_word(Span words, const char *word) {
    for (size_t at = 0, size = strlen(word); at + size <= words.size; at++) {
        size_t same = 0;
        while (same < size && lower(words.data[at + same]) == word[same]) same++;
        bool starts = !at || is_space(words.data[at - 1]) || words.data[at - 1] == ',';
        bool ends = at + size == words.size || is_space(words.data[at + size]) || words.data[at + size] == ',';
        if (same == size && starts && ends) return true;
    }
    return false;
}

static unsigned state_of(Node *element, unsigned parent) {
    const Rule *tag = rule_of(&tags, element, lexbor.tag);
    unsigned state = apply(tag, parent & INHERITED);
    Span style = {0};
    for (Node *each = lexbor.first_attribute(element); each; each = lexbor.next_attribute(each)) {
        const Rule *rule = rule_of(&attributes, each, lexbor.attribute_name);
        bool is_style = is_named(rule, "style");
        if (!is_style && !rule->sets && !rule->clears) continue;
        Span value;
        value.data = lexbor.attribute_value(each, &value.size);
        if (is_style) style = value;
        else if (!has_word(value, "until-found")) state = apply(rule, state);
    }
    if (style.size) state = apply_style(style, state);
    if (tag->clears & HIDDEN) state = apply(tag, state);
    return state & (UNSEEN | HIDDEN | CLOSED) ? state | GONE : state;
}

/* An element's own state if it counts as shown. Only how to keep white space comes from those around it. */
static unsigned state_as_shown(Node *root) {
    Buffer path = {0};
    for (Node *node = root; node; node = lexbor.parent(node))
        if (lexbor.type(node) == ELEMENT_NODE) append(&path, &node, sizeof node);
    unsigned state = 0;
    for (size_t index = path.size / sizeof(Node *); index--;) state = state_of(((Node **)path.data)[index], state);
    free(path.data);
    return state & (KEEPS_SPACES | KEEPS_LINES);
}

/* The walk */

static Span text_of(Node *text) { return (Span){((TextNode *)text)->data, ((TextNode *)text)->length}; }

static void note_link(Page *page, Node *element, unsigned state) {
    Span href = attribute(element, state & SRC ? "src" : "href"), rel = attribute(element, "rel");
    if (!href.size || (state & SEQUEL && !has_word(rel, "next") && !has_word(rel, "prev"))) return;
    const char *fragment = memchr(href.data, '#', href.size);
    Link link = {element, {href.data, fragment ? (size_t)(fragment - href.data) : href.size}, state & HREF,
                 has_word(rel, "nofollow"), 0};
    append(&page->links, &link, sizeof link);
}

static void note(Page *page, Node *element, unsigned state) {
    if (state & (HREF | SRC | SEQUEL)) note_link(page, element, state);
    if (state & NOTED) append(&page->noted, &element, sizeof element);
    if (state & (HIDDEN | INVISIBLE)) page->hides = true;
    if (state & TITLE && !(state & IN_SVG) && !page->has_title) {
        Writer writer = {.out = &page->title, .one_line = true};
        Node *text = lexbor.first_child(element);
        if (text && lexbor.type(text) == TEXT_NODE) write_text(&writer, text_of(text), 0);
        page->has_title = true;
    }
}

typedef struct {
    Writer writer;
    Buffer parents; /* the states of the open elements */
    Page *page;     /* if the title and links are wanted too */
    Span alt;       /* for an anchor: the first `alt` in it */
} Walk;

/* Returns whether what is inside the element matters. An anchor ends at a link inside it, or time could be quadratic. */
static inline bool enter(Walk *walk, Node *element, unsigned state) {
    if (walk->page && state & (HREF | SRC | SEQUEL | NOTED | TITLE | HIDDEN | INVISIBLE)) note(walk->page, element, state);
    if (walk->writer.one_line && state & HREF) return false;
    if (state & GONE) return walk->page;
    if (walk->writer.one_line && !walk->alt.size) walk->alt = attribute(element, "alt");
    if (state & BREAK && state & KEEPS_LINES) end_line(&walk->writer);
    else if (state & (BLOCK | BREAK)) end_block(&walk->writer);
    return true;
}

static void walk_under(Walk *walk, Node *root, unsigned state) {
    Node *parent = root, *node = lexbor.first_child(root);
    while ((node || parent != root) && !walk->parents.failed) {
        if (!node) {
            if (state & BLOCK && !(state & GONE)) end_block(&walk->writer);
            walk->parents.size -= sizeof state;
            memcpy(&state, walk->parents.data + walk->parents.size, sizeof state);
            node = lexbor.next(parent), parent = lexbor.parent(parent);
            continue;
        }
        int type = lexbor.type(node);
        unsigned own = type == ELEMENT_NODE ? state_of(node, state) : 0;
        if (type == ELEMENT_NODE && enter(walk, node, own)) {
            append(&walk->parents, &state, sizeof state);
            state = own, parent = node, node = lexbor.first_child(node);
            continue;
        }
        if (type == TEXT_NODE && !(state & (GONE | INVISIBLE))) write_text(&walk->writer, text_of(node), state);
        if (type == TEXT_NODE && state & IN_NOSCRIPT && walk->page) walk->page->noscript_size += text_of(node).size;
        node = lexbor.next(node);
    }
}

/* The anchors follow one another in one buffer. A link without text has that of its image. */
static void read_anchors(Page *page, Walk *walk) {
    walk->page = NULL;
    for (size_t index = 0; index < page->links.size / sizeof(Link); index++) {
        Link *link = (Link *)page->links.data + index;
        if (link->has_anchor) {
            walk->writer = (Writer){&page->anchors, page->anchors.size, .one_line = true, .kept = walk->writer.kept};
            walk->alt = attribute(link->element, "alt");
            walk_under(walk, link->element, 0);
            if (page->anchors.size == walk->writer.start && walk->alt.size) write_text(&walk->writer, walk->alt, 0);
        }
        link->anchor_end = page->anchors.size;
    }
}

void read_tree(Node *root, Page *page, bool whole, bool anchors) {
    Walk walk = {.writer = {.out = &page->text}, .page = whole ? page : NULL};
    if (lexbor.type(root) == TEXT_NODE) write_text(&walk.writer, text_of(root), state_as_shown(root));
    else walk_under(&walk, root, state_as_shown(root));
    if (anchors) read_anchors(page, &walk);
    page->failed = walk.parents.failed || walk.writer.kept.failed || page->text.failed || page->title.failed ||
                   page->anchors.failed || page->links.failed || page->noted.failed;
    free(walk.parents.data);
    free(walk.writer.kept.data);
}

void free_page(Page *page) {
    free(page->text.data);
    free(page->title.data);
    free(page->anchors.data);
    free(page->links.data);
    free(page->noted.data);
}
