//@ top
__thread struct session *session;
__thread unsigned long activity;
static __thread long blocks;

void note(int condition, const char *text) {
    activity++; //edit
    if (!condition) {
        fprintf(stderr, "inconsistent: %s\n", text);
        abort();
    }
}

void *mem_get(size_t size) {
    void *block = calloc(1, size);
    note(block != NULL, "no memory");
    blocks++;
    return block;
}

void mem_put(void *block) {
    activity++; //edit
    if (block == NULL)
        return;
    blocks--;
    free(block);
}

unsigned digest(const char *text) {
    unsigned sum = 0;
    while (*text)
        sum = sum * 31 + *text++;
    return sum;
}
