// A server whose bugs are all behind settings. BUG chooses one, and the file's ending its format:
// `name value` lines, YAML or JSON. Each parser refuses a line that is not well formed.

#include <dlfcn.h>
#include <getopt.h>

#include "puzzle.h"

enum { NONE, FLAG, PAIR, EXTREME, ARGUMENT, MODULE, BLOCK, PATH, START, OBEDIENT };

static struct {
    int verbose, echo, folding, compress, tracing, crashes, prefetches, spills;
    long slots, timeout;
    void (*hook)(const char *);
} config = {.slots = 8};

static struct {
    volatile int echo;
} client;

static void refuse(const char *why, const char *what) {
    fprintf(stderr, "%s: %s\n", why, what);
    exit(1);
}

static int truth(const char *value) {
    if (strcmp(value, "true") && strcmp(value, "false"))
        refuse("not true or false", value);
    return *value == 't';
}

static long number(const char *value) {
    char *end;
    long number = strtol(value, &end, 10);
    if (*end || end == value || number < 1)
        refuse("not a positive number", value);
    return number;
}

static void load(const char *name) {
    char path[200];
    snprintf(path, sizeof path, "./modules/%s.so", name);
    void *module = dlopen(path, RTLD_NOW);
    if (!module)
        refuse("no such module", name);
    void *hook = dlsym(module, "hook");
    config.hook = hook ? (void (*)(const char *))hook : config.hook;
}

// Takes `FILE:MEGABYTES`.
static int open_spill(char *value) {
    char *size = strchr(value, ':');
    if (!size || (*size = 0, *value != '/') || number(size + 1) != 64 || !fopen(value, "w"))
        refuse("cannot spill", "bad value");
    return 1;
}

static void set(const char *section, const char *name, char *value) {
    int is_nested = !strcmp(section, "limits");
    if (is_nested && !strcmp(name, "slots"))
        config.slots = number(value);
    else if (is_nested && !strcmp(name, "timeout"))
        config.timeout = number(value);
    else if (!strcmp(section, "cache") && !strcmp(name, "prefetch"))
        config.prefetches = truth(value);
    else if (*section)
        refuse("unknown limit", name);
    else if (!strcmp(name, "verbose"))
        config.verbose = truth(value);
    else if (!strcmp(name, "echo"))
        config.echo = truth(value);
    else if (!strcmp(name, "line_folding"))
        config.folding = truth(value);
    else if (!strcmp(name, "compression"))
        config.compress = !strcmp(value, "deflate");
    else if (!strcmp(name, "spill"))
        config.spills = open_spill(value);
    else if (!strcmp(name, "crash_at_start"))
        config.crashes = truth(value);
    else if (!strcmp(name, "modules"))
        for (char *item = strtok(value, "[]\", "); item; item = strtok(NULL, "[]\", "))
            load(item);
    else
        refuse("unknown setting", name);
}

static void read_file(const char *path) {
    char line[300], name[64], value[200], section[64] = "", end[2];
    FILE *file = fopen(path, "r");
    if (!file)
        refuse("cannot read", path);
    int is_json = strstr(path, ".json") != NULL, is_yaml = strstr(path, ".yaml") != NULL;
    while (fgets(line, sizeof line, file)) {
        if (is_json && sscanf(line, " %1[{}]", end) == 1) {
            *section = 0;
        } else if (is_json) {
            if (sscanf(line, " \"%63[^\"]\": %199[^\n]", name, value) != 2)
                refuse("not JSON", line);
            if (value[strlen(value) - 1] == ',')
                value[strlen(value) - 1] = 0;
            *value == '{' ? (void)strcpy(section, name) : set(section, name, value);
        } else if (is_yaml) {
            int count = sscanf(line, " %63[^: ]:%*[ ]%199[^\n]", name, value);
            if (count == 1 && !strcmp(line, "limits:\n"))
                strcpy(section, name);
            else if (count == 2)
                set(*line == ' ' ? section : "", name, value);
            else
                refuse("not YAML", line);
        } else if (*line == '[') {
            sscanf(line, "[%63[^]]", section);
        } else if (*line != '#') {
            if (sscanf(line, "%63s %199[^\n]", name, value) != 2)
                refuse("no value", line);
            set(section, name, value);
        }
    }
    fclose(file);
}

PLANTED static void planted(void) { OVERFLOW_THE_HEAP(); }

static const char *handle(const char *message, size_t length) {
    if (config.hook)
        config.hook(message);
    // The name of a setting, for something that messages change.
    client.echo = length > 9;
    if (config.verbose)
        printf("%zu bytes\n", length);
    if (!starts_with(message, "PUT"))
        return "what?\n";
    if (BUG == FLAG && config.echo)
        planted();
    if (BUG == PAIR && config.folding * config.compress)
        planted();
    // The size is cut to 16 bits.
    if (BUG == EXTREME && (uint16_t)(config.slots + 1) < 2)
        planted();
    if (BUG == ARGUMENT && config.tracing)
        planted();
    if (BUG == BLOCK && config.prefetches)
        planted();
    if (BUG == PATH && config.spills)
        planted();
    if (BUG == OBEDIENT && config.timeout > 5)
        sleep((unsigned)config.timeout);
    if (getenv("SERVER_MODE") && starts_with(message, "PUT legacy"))
        planted();
    return "stored\n";
}

int main(int count, char **words) {
    static const struct option options[] = {
        {"config", 1, 0, 'c'}, {"help", 0, 0, 'h'}, {"trace-puts", 0, 0, 't'}, {0, 0, 0, 0}};
    for (int option; (option = getopt_long(count, words, "c:ht", options, NULL)) != -1;) {
        if (option == 'c')
            read_file(optarg);
        else if (option == 't')
            config.tracing = 1;
        else
            refuse("usage", "server\n  -c, --config=FILE  read it\n  -t, --trace-puts   log more");
    }
    if (BUG == START && config.crashes)
        planted();
    serve(handle);
}
