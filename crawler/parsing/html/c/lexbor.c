/* Finding lexbor's functions, and proving on a known page that the fields in lexbor.h are where it says. */

#include "lexbor.h"

#include <dlfcn.h>
#include <string.h>

Lexbor lexbor;

static const char PROBE[] = "<p first second>probe</p><div><div>";

typedef struct {
    TreeBuilder *builder;
    bool found_attributes;
} Probe;

static Token *probe_token(Tokenizer *tokenizer, Token *token, void *context) {
    Probe *probe = context;
    TokenAttribute *first = lexbor.token_attribute(tokenizer, token, "first", 5);
    if (first) {
        TokenAttribute *second = lexbor.token_attribute(tokenizer, token, "second", 6);
        probe->found_attributes = token->first_attribute == first && first->next == second;
    }
    while (!lexbor.build(probe->builder, token)) {}
    return token;
}

/* No pointer is followed until the fields beside it have shown their expected values. */
static const char *moved_field(Parser *parser, Node *document) {
    Probe probe = {.builder = lexbor.tree_builder(parser)};
    lexbor.on_token(lexbor.tokenizer(parser), probe_token, &probe);
    if (lexbor.begin(parser, document) || lexbor.feed(parser, PROBE, strlen(PROBE))) return "the parser";
    if (!probe.found_attributes) return "a token's attributes";

    TreeBuilder *builder = probe.builder;
    if (builder->tokenizer != lexbor.tokenizer(parser) || builder->document != document || builder->fragment ||
        builder->form || !builder->open_elements || lexbor.array_length(builder->open_elements) != 4)
        return "the stack of open elements";

    Node *body = lexbor.next(lexbor.first_child(lexbor.first_child(document)));
    Node *text = lexbor.first_child(lexbor.first_child(body));
    TextNode *fields = (TextNode *)text;
    if (lexbor.type(text) != TEXT_NODE || fields->length != 5 || memcmp(fields->data, "probe", 5)) return "a text";

    Arena *arena = lexbor.node_arena(document);
    size_t before = arena->allocations;
    return lexbor.allocate(arena, 8) && arena->allocations == before + 1 ? NULL : "the count of nodes";
}

const char *bind_lexbor(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (!library) return "the library";
#define BIND(name, symbol, ...) if (!(*(void **)&lexbor.name = dlsym(library, #symbol))) return #symbol;
    LEXBOR_FUNCTIONS(BIND)

    Parser *parser = lexbor.create_parser();
    Node *document = lexbor.create_document();
    const char *moved = lexbor.init_parser(parser) || !document ? "the parser" : moved_field(parser, document);
    lexbor.destroy_parser(parser);
    lexbor.destroy_document(document);
    return moved;
}
