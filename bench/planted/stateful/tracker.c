/* Twelve stateful bugs. Each crashes once one owner has made its transitions in order.
 *
 * This file is compiled without the wrapper, so a fuzzer gets no edge, comparison or state variable
 * from it. It has no lock, since statewalk does not switch threads in code that is not instrumented.
 */
#include <stddef.h>
#include <stdint.h>

#include "transitions.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
/* Findings are told apart by this function's name. */
#define CRASH(name) static void planted_##name(void) { *(volatile int *)0 = 0; }

CRASH(release_after_resume)
CRASH(pubrec_after_unsubscribe)
CRASH(discard_resent_queue)
CRASH(watch_after_swallow)
CRASH(unlink_twice_won)
CRASH(cut_after_blocked_write)
CRASH(goaway_after_reset)
CRASH(active_after_passive)
CRASH(restart_survives_abort)
CRASH(discard_dirty_watch)
CRASH(exec_after_timeout)
CRASH(message_after_resubscribe)

/* Other transitions may come between those of `path`, but one of `undone_by` that is not the next
 * on the path starts it again, as a clean-up would. Both lists end with a zero. */
static const struct bug {
    void (*crash)(void);
    unsigned char path[7], undone_by[3];
} bugs[] = {
    /* mosquitto */
    {planted_pubrec_after_unsubscribe,
     {PLANTED_AWAITS_PUBREC, PLANTED_UNSUBSCRIBED, PLANTED_AWAITS_PUBCOMP},
     {PLANTED_AWAITS_PUBCOMP, PLANTED_SUBSCRIBED}},
    {planted_release_after_resume,
     {PLANTED_AWAITS_PUBREL, PLANTED_SESSION_OFFLINE, PLANTED_SESSION_RESUMED, PLANTED_RELEASED},
     {PLANTED_RELEASED}},
    {planted_discard_resent_queue,
     {PLANTED_SUBSCRIBED, PLANTED_SESSION_OFFLINE, PLANTED_QUEUED_OFFLINE, PLANTED_SESSION_RESUMED,
      PLANTED_SESSION_OFFLINE, PLANTED_SESSION_DISCARDED},
     {PLANTED_ACKNOWLEDGED}},
    /* memcached */
    {planted_watch_after_swallow,
     {PLANTED_VALUE_READ, PLANTED_VALUE_SWALLOWED, PLANTED_WATCHES_LOG},
     {PLANTED_VALUE_READ}},
    {planted_unlink_twice_won,
     {PLANTED_ITEM_STALE, PLANTED_ITEM_WON, PLANTED_ITEM_STALE, PLANTED_ITEM_WON,
      PLANTED_ITEM_UNLINKED},
     {PLANTED_ITEM_UNLINKED}},
    /* lighttpd */
    {planted_cut_after_blocked_write,
     {PLANTED_KEPT_ALIVE, PLANTED_WRITE_BLOCKED, PLANTED_KEPT_ALIVE, PLANTED_RESPONSE_CUT},
     {PLANTED_RESPONSE_CUT}},
    {planted_goaway_after_reset,
     {PLANTED_WINDOW_SET, PLANTED_STREAM_OPENED, PLANTED_STREAM_RESET, PLANTED_STREAM_OPENED,
      PLANTED_GOING_AWAY},
     {PLANTED_GOING_AWAY}},
    /* proftpd */
    {planted_active_after_passive,
     {PLANTED_PASSIVE, PLANTED_ACTIVE, PLANTED_TRANSFER},
     {PLANTED_PASSIVE, PLANTED_TRANSFER}},
    {planted_restart_survives_abort,
     {PLANTED_PASSIVE, PLANTED_RESTART, PLANTED_ABORTED, PLANTED_PASSIVE, PLANTED_TRANSFER},
     {PLANTED_TRANSFER}},
    /* Redis */
    {planted_discard_dirty_watch,
     {PLANTED_WATCHES_KEY, PLANTED_KEY_TOUCHED, PLANTED_MULTI, PLANTED_DISCARD},
     {PLANTED_EXEC, PLANTED_DISCARD}},
    {planted_exec_after_timeout,
     {PLANTED_BLOCKED, PLANTED_TIMED_OUT, PLANTED_MULTI, PLANTED_EXEC},
     {PLANTED_BLOCKED, PLANTED_DISCARD}},
    {planted_message_after_resubscribe,
     {PLANTED_SUBSCRIBED, PLANTED_UNSUBSCRIBED, PLANTED_MULTI, PLANTED_EXEC, PLANTED_SUBSCRIBED,
      PLANTED_DELIVERED},
     {PLANTED_DISCARD}},
};

/* How far each of the latest owners has come on each path. */
static struct history {
    const void *owner;
    unsigned char reached[COUNT(bugs)];
} histories[64];

static struct history *history_of(const void *owner) {
    static unsigned added;
    for (size_t i = 0; i < COUNT(histories); i++)
        if (histories[i].owner == owner)
            return &histories[i];
    struct history *oldest = &histories[added++ % COUNT(histories)];
    *oldest = (struct history){.owner = owner};
    return oldest;
}

static int undoes(const struct bug *bug, int transition) {
    for (const unsigned char *each = bug->undone_by; *each; each++)
        if (*each == transition)
            return 1;
    return 0;
}

void planted(int transition, const void *owner) {
    struct history *history = history_of(owner);
    for (size_t i = 0; i < COUNT(bugs); i++) {
        const struct bug *bug = &bugs[i];
        unsigned char *reached = &history->reached[i];
        if (transition == bug->path[*reached]) {
            if (!bug->path[++*reached])
                bug->crash();
        } else if (transition == PLANTED_FORGET || undoes(bug, transition)) {
            *reached = transition == bug->path[0];
        }
    }
}

void planted_by_name(int transition, const char *name) {
    uintptr_t hash = 1;
    while (name && *name)
        hash = hash * 1000003 + (unsigned char)*name++;
    planted(transition, (const void *)hash);
}
