/* What the reader's files share. Only module.c touches Python, so the rest runs without the GIL. */

#pragma once

#include "lexbor.h"

/* build.c: markup to a tree */

typedef struct { size_t nesting, attributes, nodes; double seconds; } Limits;

/* Replace the document's content. Returns the name of the limit that the markup is past, "memory", or NULL. */
const char *build_tree(Node *document, const char *markup, size_t size, Limits limits);

/* walk.c: a tree to text and links. rules.py explains the flags and fills the tables. */

enum {
    BLOCK = 1 << 0, BREAK = 1 << 1, UNSEEN = 1 << 2, HIDDEN = 1 << 3, CLOSED = 1 << 4,
    HREF = 1 << 5, SRC = 1 << 6, SEQUEL = 1 << 7, NOTED = 1 << 8, TITLE = 1 << 9,
    GONE = 1 << 10, INVISIBLE = 1 << 11, KEEPS_SPACES = 1 << 12, KEEPS_LINES = 1 << 13, IN_SVG = 1 << 14,
    IN_NOSCRIPT = 1 << 15,
    INHERITED = GONE | INVISIBLE | KEEPS_SPACES | KEEPS_LINES | IN_SVG | IN_NOSCRIPT,
};
enum { LETTER, SPACE, NEWLINE, DROPPED };
enum { LONGEST_NAME = 47, MOST_RULES = 128, KNOWN_IDS = 512, CHARACTERS = 0x10000 };

typedef struct { char name[LONGEST_NAME + 1]; unsigned clears, sets; } Rule;
typedef struct {
    Rule rules[MOST_RULES];
    const Rule *_Atomic by_id[KNOWN_IDS]; /* lexbor numbers the names that it knows; filled as they are met */
} Table;

extern Table tags, attributes, styles;

/* For each character up to U+FFFF, whether it is a LETTER, a SPACE, a NEWLINE or DROPPED. */
void set_characters(const char classes[CHARACTERS]);

typedef struct { char *data; size_t size, room; bool failed; } Buffer;
typedef struct { const char *data; size_t size; } Span;
typedef struct { Node *element; Span href; bool has_anchor, nofollow; size_t anchor_end; } Link;

typedef struct {
    Buffer text, title, anchors;
    Buffer links;  /* of Link */
    Buffer noted;  /* of Node * */
    size_t noscript_size;
    bool has_title, hides, failed;
} Page;

/* The text under `root`, which counts as shown. With `whole`, also the title, links and noted elements. */
void read_tree(Node *root, Page *page, bool whole, bool anchors);
void free_page(Page *page);
