/* What the hooks report to tracker.c. The subjects include this, so it has only declarations. */
enum planted_transition {
    /* Of any subject: the connection or object is gone or new, so its history is forgotten. */
    PLANTED_FORGET = 1,

    /* The hook adds MQTT's flag "session present" to PLANTED_FORGET. */
    PLANTED_SESSION_RESUMED,
    PLANTED_SESSION_OFFLINE,
    PLANTED_SESSION_DISCARDED,
    PLANTED_QUEUED_OFFLINE,
    PLANTED_AWAITS_PUBREL,
    PLANTED_RELEASED,
    PLANTED_AWAITS_PUBREC,
    PLANTED_AWAITS_PUBCOMP,
    PLANTED_ACKNOWLEDGED,

    PLANTED_VALUE_READ,
    PLANTED_VALUE_SWALLOWED,
    PLANTED_WATCHES_LOG,
    PLANTED_ITEM_STALE,
    PLANTED_ITEM_WON,
    PLANTED_ITEM_UNLINKED,

    PLANTED_KEPT_ALIVE,
    PLANTED_WRITE_BLOCKED,
    PLANTED_RESPONSE_CUT,
    PLANTED_WINDOW_SET,
    PLANTED_STREAM_OPENED,
    PLANTED_STREAM_RESET,
    PLANTED_GOING_AWAY,

    PLANTED_PASSIVE,
    PLANTED_ACTIVE,
    PLANTED_RESTART,
    PLANTED_ABORTED,
    PLANTED_TRANSFER,

    PLANTED_WATCHES_KEY,
    PLANTED_KEY_TOUCHED,
    PLANTED_MULTI,
    PLANTED_EXEC,
    PLANTED_DISCARD,
    PLANTED_BLOCKED,
    PLANTED_TIMED_OUT,
    PLANTED_SUBSCRIBED,
    PLANTED_UNSUBSCRIBED,
    PLANTED_DELIVERED
};

/* `owner` is the connection or object that made the transition. */
void planted(int transition, const void *owner);
/* The same for a session that is known by a name, and may move to another connection. */
void planted_by_name(int transition, const char *name);
