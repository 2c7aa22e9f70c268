/* lexbor's own parse, stopped at the first limit. Without limits, its time and memory can be quadratic. */

#include "reader.h"

#include <stdatomic.h>
#include <time.h>

enum { CHUNK = 32 * 1024, LARGE_PAGE = 1024 * 1024 };

typedef struct {
    Limits limits;
    TreeBuilder *builder;
    Arena *nodes;
    Token *token; /* lexbor fills the same one each time */
    const char *passed;
} Guard;

/* Fed before the markup, to learn where the token is even if the first tag never ends. */
static const char EMPTY_COMMENT[] = "<!---->";

static Parser *_Atomic spare_parser;

static bool has_too_many_attributes(Guard *guard) {
    size_t count = 0;
    for (TokenAttribute *attribute = guard->token->first_attribute; attribute; attribute = attribute->next) count++;
    if (count > guard->limits.attributes) guard->passed = "attributes";
    return guard->passed;
}

static Token *take_token(Tokenizer *tokenizer, Token *token, void *context) {
    (void)tokenizer;
    Guard *guard = context;
    if (!guard->token) return guard->token = token; /* that of EMPTY_COMMENT */
    guard->token = token;
    if (has_too_many_attributes(guard)) return NULL;
    while (!lexbor.build(guard->builder, token)) {}
    if (lexbor.array_length(guard->builder->open_elements) > guard->limits.nesting) guard->passed = "nesting";
    if (guard->nodes->allocations > guard->limits.nodes) guard->passed = "nodes";
    return guard->passed ? NULL : token;
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static bool feed_all(Parser *parser, Guard *guard, const char *markup, size_t size) {
    double deadline = size > CHUNK ? cpu_seconds() + guard->limits.seconds : 0;
    if (lexbor.feed(parser, EMPTY_COMMENT, sizeof EMPTY_COMMENT - 1) || !guard->token) return false;
    for (; size > CHUNK; markup += CHUNK, size -= CHUNK) {
        if (lexbor.feed(parser, markup, CHUNK) || has_too_many_attributes(guard)) return false;
        if (cpu_seconds() > deadline) {
            guard->passed = "time";
            return false;
        }
    }
    return !lexbor.feed(parser, markup, size) && !lexbor.end(parser);
}

const char *build_tree(Node *document, const char *markup, size_t size, Limits limits) {
    Parser *parser = atomic_exchange(&spare_parser, NULL);
    if (!parser && lexbor.init_parser(parser = lexbor.create_parser())) return "memory";
    Guard guard = {.limits = limits, .builder = lexbor.tree_builder(parser), .nodes = lexbor.node_arena(document)};
    lexbor.on_token(lexbor.tokenizer(parser), take_token, &guard);
    lexbor.clean_document(document);
    bool is_built = !lexbor.begin(parser, document) && feed_all(parser, &guard, markup, size);

    if (is_built && size < LARGE_PAGE) { /* a parser keeps the buffers that it has grown */
        lexbor.clean_parser(parser);
        parser = atomic_exchange(&spare_parser, parser);
    }
    lexbor.destroy_parser(parser);
    return is_built ? NULL : guard.passed ? guard.passed : "memory";
}
