/* The part of lexbor that the reader uses. It is found at run time in selectolax's extension, which exports it. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Parser Parser;
typedef struct Tokenizer Tokenizer;
typedef struct Array Array;
typedef struct Node Node; /* a document, an element, an attribute or a text */

/* lexbor has no functions for these fields. `bind_lexbor` proves where each one is, or refuses the library. */
typedef struct { void *node[12]; const char *data; size_t length; } TextNode;
typedef struct { Tokenizer *tokenizer; Node *document; void *fragment, *form; Array *open_elements; } TreeBuilder;
typedef struct TokenAttribute { void *name_and_value[7]; struct TokenAttribute *next; } TokenAttribute;
typedef struct { void *source_and_text[4]; TokenAttribute *first_attribute; } Token;
typedef struct { void *memory, *cache; size_t allocations; } Arena;

typedef Token *(*TokenHandler)(Tokenizer *, Token *, void *);

enum { ELEMENT_NODE = 1, TEXT_NODE = 3 }; /* as the DOM standard numbers them */

#define LEXBOR_FUNCTIONS(F) \
    F(first_child, lxb_dom_node_first_child_noi, Node *, Node *) \
    F(next, lxb_dom_node_next_noi, Node *, Node *) \
    F(parent, lxb_dom_node_parent_noi, Node *, Node *) \
    F(type, lxb_dom_node_type_noi, int, Node *) \
    F(name_id, lxb_dom_node_tag_id_noi, uintptr_t, Node *) \
    F(tag, lxb_dom_element_local_name, const char *, Node *, size_t *) \
    F(attribute, lxb_dom_element_get_attribute, const char *, Node *, const char *, size_t, size_t *) \
    F(first_attribute, lxb_dom_element_first_attribute_noi, Node *, Node *) \
    F(next_attribute, lxb_dom_element_next_attribute_noi, Node *, Node *) \
    F(attribute_name, lxb_dom_attr_local_name, const char *, Node *, size_t *) \
    F(attribute_value, lxb_dom_attr_value_noi, const char *, Node *, size_t *) \
    F(create_document, lxb_html_document_create, Node *, void) \
    F(clean_document, lxb_html_document_clean, void, Node *) \
    F(destroy_document, lxb_html_document_destroy, void *, Node *) \
    F(node_arena, lxb_html_document_mraw_noi, Arena *, Node *) \
    F(allocate, lexbor_mraw_alloc, void *, Arena *, size_t) \
    F(array_length, lexbor_array_length_noi, size_t, Array *) \
    F(create_parser, lxb_html_parser_create, Parser *, void) \
    F(init_parser, lxb_html_parser_init, unsigned, Parser *) \
    F(clean_parser, lxb_html_parser_clean, void, Parser *) \
    F(destroy_parser, lxb_html_parser_destroy, void *, Parser *) \
    F(tokenizer, lxb_html_parser_tokenizer_noi, Tokenizer *, Parser *) \
    F(tree_builder, lxb_html_parser_tree_noi, TreeBuilder *, Parser *) \
    F(on_token, lxb_html_tokenizer_callback_token_done_set_noi, void, Tokenizer *, TokenHandler, void *) \
    F(token_attribute, lxb_html_token_find_attr, TokenAttribute *, Tokenizer *, Token *, const char *, size_t) \
    F(build, lxb_html_tree_construction_dispatcher, bool, TreeBuilder *, Token *) \
    F(begin, lxb_html_parse_chunk_prepare, unsigned, Parser *, Node *) \
    F(feed, lxb_html_parse_chunk_process, unsigned, Parser *, const char *, size_t) \
    F(end, lxb_html_parse_chunk_end, unsigned, Parser *)

#define AS_MEMBER(name, symbol, result, ...) result (*name)(__VA_ARGS__);
typedef struct { LEXBOR_FUNCTIONS(AS_MEMBER) } Lexbor;

extern Lexbor lexbor;

/* Fill `lexbor` from the loaded library at `path`. Returns what is missing or has moved, or NULL. */
const char *bind_lexbor(const char *path);
