/* Finds the blocks that a harness has leaked. LeakSanitizer cannot, as it needs ptrace.
 *
 * ASan's hooks list every block. Those that a call of the harness allocates are suspects. A suspect
 * has leaked if no chain of pointers leads to it from a variable or from a block that is no suspect.
 * The search ends as soon as all are reached, so a harness that keeps state pays little for it. */

#define WEAK __attribute__((weak))

WEAK int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                                   void (*)(const volatile void *));
WEAK size_t __asan_get_alloc_stack(void *block, void **frames, size_t capacity, int *thread);
WEAK const char *__asan_default_options(void);
WEAK int __lsan_is_turned_off(void);
WEAK extern char __libc_single_threaded;

enum { FIRST_SLOTS = 128, MOST_RANGES = 1024, SLAB = 16 << 10 };
/* At least the size of glibc's record of a thread, which holds its thread-specific values. */
enum { THREAD_RECORD = 2304 };
/* Stacks and fake frames lie above this address, and ASan's shadow and small blocks below. */
#define HIGH_MEMORY 0x700000000000

struct block {
    /* The complement of the address, so that these records keep no block alive. 0 is a free slot. */
    uintptr_t hidden;
    size_t size;
    /* Counts allocations. */
    uint64_t serial;
};

/* A hash table with linear probing. */
struct blocks {
    struct block *slots;
    size_t capacity, count;
};

struct range {
    uintptr_t start, end;
};

static int checks_leaks;
static struct blocks suspects, others, registered_roots;
static uint64_t allocations;
/* Whether a block that was there before the call has been freed. */
static int has_freed_older;
static uint64_t allocations_before_call;
static size_t new_suspects;
static char lock;
static __thread int is_in_call, disabled_depth;

static void take_lock(void) {
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE))
        syscall(SYS_sched_yield);
}

static void drop_lock(void) { __atomic_clear(&lock, __ATOMIC_RELEASE); }

/* Replaces `old` with zeros of another size. Without memory, leaks are no longer looked for. */
static void *renew(void *old, size_t old_size, size_t size) {
    if (old)
        syscall(SYS_munmap, old, old_size);
    long new = syscall(SYS_mmap, 0L, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    checks_leaks &= new != -1;
    return new == -1 ? NULL : (void *)new;
}

/* The tables */

static size_t home_of(const struct blocks *table, uintptr_t hidden) {
    return (hidden * 0x9e3779b97f4a7c15 >> 32) & (table->capacity - 1);
}

static struct block *slot_of(const struct blocks *table, uintptr_t hidden) {
    size_t index = home_of(table, hidden);
    while (table->slots[index].hidden && table->slots[index].hidden != hidden)
        index = (index + 1) & (table->capacity - 1);
    return &table->slots[index];
}

static void insert(struct blocks *table, struct block block) {
    if (2 * table->count >= table->capacity) {
        struct blocks larger = {NULL, table->capacity ? 2 * table->capacity : FIRST_SLOTS, table->count};
        if (!(larger.slots = renew(NULL, 0, larger.capacity * sizeof block)))
            return;
        for (size_t index = 0; index < table->capacity; index++)
            if (table->slots[index].hidden)
                *slot_of(&larger, table->slots[index].hidden) = table->slots[index];
        if (table->slots)
            syscall(SYS_munmap, table->slots, table->capacity * sizeof block);
        *table = larger;
    }
    struct block *slot = slot_of(table, block.hidden);
    table->count += !slot->hidden;
    *slot = block;
}

/* Gives the block, which has no address if the table lacks it. */
static struct block take(struct blocks *table, uintptr_t hidden) {
    struct block *slot = table->count ? slot_of(table, hidden) : NULL;
    if (!slot || !slot->hidden)
        return (struct block){0, 0, 0};
    struct block taken = *slot;
    size_t mask = table->capacity - 1, hole = (size_t)(slot - table->slots);
    for (size_t next = (hole + 1) & mask; table->slots[next].hidden; next = (next + 1) & mask) {
        if (((next - home_of(table, table->slots[next].hidden)) & mask) >= ((next - hole) & mask)) {
            table->slots[hole] = table->slots[next];
            hole = next;
        }
    }
    table->slots[hole].hidden = 0;
    table->count--;
    return taken;
}

static void note_allocation(const volatile void *start, size_t size) {
    int is_suspect = is_in_call && !disabled_depth;
    take_lock();
    insert(is_suspect ? &suspects : &others, (struct block){~(uintptr_t)start, size, ++allocations});
    new_suspects += (size_t)is_suspect;
    drop_lock();
}

static void note_release(const volatile void *start) {
    take_lock();
    struct block block = take(&suspects, ~(uintptr_t)start);
    if (block.serial > allocations_before_call)
        new_suspects--;
    else if (block.hidden || take(&others, ~(uintptr_t)start).hidden)
        has_freed_older |= is_in_call;
    drop_lock();
}

static int turns_leaks_off(const char *options) {
    static const char OFF[] = "detect_leaks=0";
    for (size_t matched = 0; *options; options++) {
        matched = *options == OFF[matched] ? matched + 1 : *options == OFF[0];
        if (!OFF[matched])
            return 1;
    }
    return 0;
}

static int has_prefix(const char *text, const char *prefix) {
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

/* Runs before any library's constructor, so that no block is missed. */
static void watch_allocations(int argc, char **argv, char **environment) {
    int is_asked = 0, is_off = 0;
    for (char **variable = environment; *variable; variable++) {
        is_asked |= has_prefix(*variable, "STATEWALK_CHECK_LEAKS=");
        is_off |= (has_prefix(*variable, "ASAN_OPTIONS=") || has_prefix(*variable, "LSAN_OPTIONS=")) &&
                  turns_leaks_off(*variable);
    }
    checks_leaks = __asan_get_alloc_stack && (is_asked || !is_off);
    for (int index = 1; index < argc; index++)
        checks_leaks &= !has_prefix(argv[index], "-detect_leaks=0");
    if (checks_leaks)
        checks_leaks = __sanitizer_install_malloc_and_free_hooks(note_allocation, note_release) != 0;
}

__attribute__((used, section(".preinit_array")))
static void (*const first_of_all)(int, char **, char **) = watch_allocations;

/* LeakSanitizer's interface. The linker's --wrap sends the harness's calls here. */

WEAK void __real___lsan_disable(void), __real___lsan_enable(void);
WEAK void __real___lsan_ignore_object(const void *pointer);
WEAK void __real___lsan_register_root_region(const void *start, size_t size);
WEAK void __real___lsan_unregister_root_region(const void *start, size_t size);

void __wrap___lsan_disable(void) {
    disabled_depth++;
    if (__real___lsan_disable)
        __real___lsan_disable();
}

void __wrap___lsan_enable(void) {
    disabled_depth--;
    if (__real___lsan_enable)
        __real___lsan_enable();
}

void __wrap___lsan_ignore_object(const void *pointer) {
    take_lock();
    for (size_t index = 0; index < suspects.capacity; index++) {
        struct block block = suspects.slots[index];
        if (block.hidden && (uintptr_t)pointer - ~block.hidden <= block.size) {
            insert(&others, take(&suspects, block.hidden));
            break;
        }
    }
    drop_lock();
    if (__real___lsan_ignore_object)
        __real___lsan_ignore_object(pointer);
}

void __wrap___lsan_register_root_region(const void *start, size_t size) {
    take_lock();
    insert(&registered_roots, (struct block){~(uintptr_t)start, size, 0});
    drop_lock();
    if (__real___lsan_register_root_region)
        __real___lsan_register_root_region(start, size);
}

void __wrap___lsan_unregister_root_region(const void *start, size_t size) {
    take_lock();
    take(&registered_roots, ~(uintptr_t)start);
    drop_lock();
    if (__real___lsan_unregister_root_region)
        __real___lsan_unregister_root_region(start, size);
}

/* The search */

struct candidate {
    struct block block;
    int is_reached;
    /* The next of those that are reached and yet to be scanned. */
    struct candidate *next;
};

/* The suspects, from the highest address down. */
static struct candidate *candidates;
static size_t candidate_capacity, candidate_count, unreached;
static struct candidate *unscanned;
static struct range variables[MOST_RANGES];
static size_t variable_ranges;

static int list_candidates(void) {
    if (suspects.capacity > candidate_capacity) {
        size_t each = sizeof *candidates;
        candidates = renew(candidates, candidate_capacity * each, suspects.capacity * each);
        candidate_capacity = suspects.capacity;
    }
    if (!candidates)
        return 0;
    size_t count = 0;
    for (size_t index = 0; index < suspects.capacity; index++)
        if (suspects.slots[index].hidden)
            candidates[count++] = (struct candidate){suspects.slots[index], 0, NULL};
    /* Shell's sort, since qsort allocates. */
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : (5 * gap - 1) / 11;
        for (size_t index = gap; index < count; index++) {
            struct candidate moved = candidates[index];
            size_t at = index;
            for (; at >= gap && candidates[at - gap].block.hidden > moved.block.hidden; at -= gap)
                candidates[at] = candidates[at - gap];
            candidates[at] = moved;
        }
    }
    candidate_count = unreached = count;
    unscanned = NULL;
    return count > 0;
}

static void reach(struct candidate *candidate) {
    candidate->is_reached = 1;
    candidate->next = unscanned;
    unscanned = candidate;
    unreached--;
}

static void scan_words(uintptr_t start, uintptr_t end) {
    uintptr_t lowest = ~candidates[candidate_count - 1].block.hidden;
    uintptr_t span = ~candidates[0].block.hidden + candidates[0].block.size - lowest;
    for (uintptr_t at = (start + 7) & ~(uintptr_t)7; at + 8 <= end && unreached; at += 8) {
        uintptr_t word = *(const volatile uintptr_t *)at;
        if (word - lowest > span)
            continue;
        size_t low = 0, high = candidate_count - 1;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (~candidates[middle].block.hidden > word)
                low = middle + 1;
            else
                high = middle;
        }
        /* An empty C++ array is known by its end. */
        if (word - ~candidates[low].block.hidden <= candidates[low].block.size && !candidates[low].is_reached)
            reach(&candidates[low]);
    }
}

/* Reaches all that can be reached from a range of memory. */
static void scan(uintptr_t start, uintptr_t end) {
    scan_words(start, end);
    while (unscanned) {
        struct block block = unscanned->block;
        unscanned = unscanned->next;
        scan_words(~block.hidden, ~block.hidden + block.size);
    }
}

static void scan_table(const struct blocks *table) {
    for (size_t index = 0; index < table->capacity && unreached; index++)
        if (table->slots[index].hidden)
            scan(~table->slots[index].hidden, ~table->slots[index].hidden + table->slots[index].size);
}

static void add_variables(uintptr_t start, size_t size) {
    /* With a part of the roots left out, a leak would prove nothing. */
    checks_leaks &= variable_ranges < MOST_RANGES;
    if (checks_leaks && size > 0)
        variables[variable_ranges++] = (struct range){start, start + size};
}

static int add_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int index = module->dlpi_phnum - 1; index >= 0; index--) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        size_t initialized = segment->p_filesz & ~(size_t)7;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W) {
            add_variables(start + initialized, segment->p_memsz - initialized);
            add_variables(start, initialized);
        } else if (segment->p_type == PT_TLS && module->dlpi_tls_data) {
            add_variables((uintptr_t)module->dlpi_tls_data, segment->p_memsz);
        }
    }
    return 0;
}

/* Scans the last slab that is left of each range, since a program's own variables follow the
 * megabytes of its sanitizer's. Says whether there was any. */
static int scan_variables(void) {
    int has_scanned = 0;
    for (struct range *range = variables; range < variables + variable_ranges && unreached; range++) {
        uintptr_t start = range->end - range->start > SLAB ? (range->end - SLAB) & ~(uintptr_t)7 : range->start;
        has_scanned |= start < range->end;
        scan(start, range->end);
        range->end = start;
    }
    return has_scanned;
}

/* Scans what is mapped of the registered regions. If there are other threads, it also scans all
 * anonymous memory that could be their stacks. */
static void scan_mapping(uintptr_t start, uintptr_t end, int is_anonymous) {
    if (is_anonymous && start >= HIGH_MEMORY && !(&__libc_single_threaded && __libc_single_threaded))
        scan(start, end);
    for (size_t index = 0; index < registered_roots.capacity; index++) {
        struct block root = registered_roots.slots[index];
        uintptr_t from = ~root.hidden, to = from + root.size;
        if (root.hidden)
            scan(from > start ? from : start, to < end ? to : end);
    }
}

static void scan_mappings(void) {
    long fd = syscall(SYS_open, "/proc/self/maps", O_RDONLY | O_CLOEXEC, 0), length;
    char text[4096];
    /* A line has the start, the end, the permissions, three numbers and perhaps a name. */
    uintptr_t bounds[2] = {0, 0};
    int field = 0, is_writable = 0, is_named = 0;
    while ((length = syscall(SYS_read, fd, text, sizeof text)) > 0) {
        for (const char *at = text; at < text + length; at++) {
            if (*at == '\n') {
                if (is_writable)
                    scan_mapping(bounds[0], bounds[1], !is_named);
                bounds[0] = bounds[1] = 0;
                field = is_writable = is_named = 0;
            } else if (*at == ' ' || (*at == '-' && field == 0)) {
                field++;
            } else if (field < 2) {
                bounds[field] = bounds[field] << 4 | (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
            } else {
                is_writable |= field == 2 && *at == 'w';
                is_named |= field > 5;
            }
        }
    }
    syscall(SYS_close, fd);
}

static struct stack allocation_stack(const struct candidate *candidate) {
    struct stack stack;
    int thread;
    void *start = (void *)~candidate->block.hidden;
    stack.depth = __asan_get_alloc_stack(start, (void **)stack.frames, MOST_FRAMES, &thread);
    return stack;
}

/* The dynamic loader keeps its pointers where they cannot be found, so its blocks count as reached. */
static void scan_loader_blocks(void) {
    for (struct candidate *each = candidates; each < candidates + candidate_count && unreached; each++) {
        if (each->is_reached)
            continue;
        struct stack stack = allocation_stack(each);
        if (stack.depth > 1 && place_of(stack.frames[1]).bias == getauxval(AT_BASE)) {
            reach(each);
            scan(0, 0);
        }
    }
}

/* The oldest leaked block that no other leads to. Of a cycle it is one member. */
static struct candidate *direct_leak(void) {
    struct candidate *oldest = NULL, *last = NULL;
    for (struct candidate *each = candidates; each < candidates + candidate_count; each++)
        if (!each->is_reached) {
            last = each;
            scan(~each->block.hidden, ~each->block.hidden + each->block.size);
        }
    for (struct candidate *each = candidates; each < candidates + candidate_count; each++)
        if (!each->is_reached && (!oldest || each->block.serial < oldest->block.serial))
            oldest = each;
    return oldest ? oldest : last;
}

static void begin_call(void) {
    allocations_before_call = allocations;
    new_suspects = 0;
    has_freed_older = 0;
    is_in_call = 1;
}

/* Called after each call. As in libFuzzer, one that has left the heap as it was is not checked. */
static void check_leaks(void) {
    if (!checks_leaks || !suspects.count || !(new_suspects || has_freed_older))
        return;
    if ((__lsan_is_turned_off && __lsan_is_turned_off()) ||
        (__asan_default_options && turns_leaks_off(__asan_default_options())))
        return;
    variable_ranges = 0;
    dl_iterate_phdr(add_module, NULL);
    uintptr_t thread_record;
    __asm__("mov %%fs:0, %0" : "=r"(thread_record));
    add_variables(thread_record, THREAD_RECORD);
    take_lock();
    int has_candidates = list_candidates();
    if (has_candidates) {
        scan_variables();
        scan_table(&others);
        while (scan_variables())
            continue;
        if (unreached)
            scan_mappings();
    }
    drop_lock();
    if (!has_candidates || !checks_leaks)
        return;
    scan_loader_blocks();
    if (unreached) {
        struct candidate *leak = direct_leak();
        struct stack stack = allocation_stack(leak);
        begin_report("the harness has leaked ");
        say_number(leak->block.size, 10);
        say(" bytes. To allow leaks, set ASAN_OPTIONS=detect_leaks=0.\n");
        say("AddressSanitizer saw them allocated here:");
        end_report("memory-leak", &stack);
    }
}
