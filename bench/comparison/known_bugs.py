"""The benchmark's bugs, all long fixed. docs/internals/comparison.md says how to add one."""

from dataclasses import replace

from .bug import Bug, Check, Rival
from .subjects import SUBJECTS, Subject

AFL, HONGGFUZZ, LIBFUZZER = Rival("afl++"), Rival("honggfuzz"), Rival("libfuzzer")
NO_BACKEND = "it comes from a server that the target dials, and the netdriver is only a client"
NO_COMPARISON = "nothing fails, and none compares two builds"


def like(name: str, recipe: str) -> Subject:
    """Another build of a subject that the rivals already run."""
    return replace(SUBJECTS[name], recipe=recipe)


TABLE = (
    Bug(
        "CVE-2014-0160", "OpenSSL", "out of bounds",
        like("openssl", "openssl-1.0.1e"), twin="openssl-1.0.1e-fixed",
        check=Check(r"heap-buffer-overflow.*tls1_process_heartbeat"),
        rivals=(LIBFUZZER, AFL, HONGGFUZZ),
    ),
    Bug(
        "CVE-2021-3449", "OpenSSL", "null pointer",
        # On the line R, s_client renegotiates.
        replace(like("openssl", "openssl-1.1.1j"), client_input="R\n"), twin="openssl-1.1.1k",
        check=Check(r"(?i)segv.*tls12_shared_sigalgs"),
        rivals=(LIBFUZZER, AFL, HONGGFUZZ),
    ),
    Bug(
        "CVE-2023-51713", "proftpd", "out of bounds",
        like("proftpd", "proftpd-unfixed"), twin="proftpd",
        check=Check(r"buffer-overflow.*make_ftp_cmd"),
        rivals=(HONGGFUZZ, AFL),
    ),
    Bug(
        "CVE-2023-30362", "libcoap", "out of bounds",
        Subject("libcoap-proxy"), twin="libcoap-proxy-fixed",
        check=Check(r"buffer-overflow.*coap_send_internal"),
        why_no_rival=NO_BACKEND,
    ),
    Bug(
        "CVE-2024-8376", "mosquitto", "use after free",
        like("mosquitto", "mosquitto-unfixed"), twin="mosquitto",
        # It shows in several functions, all on the tree of subscriptions.
        check=Check(r"heap-use-after-free.*\bsub__"),
        rivals=(AFL, HONGGFUZZ, LIBFUZZER),
    ),
    Bug(
        "CVE-2024-3935", "mosquitto", "double free",
        Subject("mosquitto-bridge-unfixed"), twin="mosquitto-bridge",
        # ASan's name for it depends on which call meets the freed block first.
        check=Check(r"freed in bridge__remap_topic_in"),
        why_no_rival=NO_BACKEND,
    ),
    Bug(
        "CVE-2023-28366", "mosquitto", "excess memory",
        Subject("mosquitto-greedy"), twin="mosquitto",
        check=Check(r"^flood .* send__pubrec"),
        why_no_rival="it needs a client that stays and does not read, and the netdriver reads and leaves",
    ),
    Bug(
        "CVE-2023-0809", "mosquitto", "excess memory",
        like("mosquitto", "mosquitto-greedy"), twin="mosquitto",
        check=Check(r"^amplification in packet__read"),
        # statewalk's own limit. No other rival has one that works with ASan and leaves a trace.
        rivals=(Rival("libfuzzer", {"-malloc_limit_mb": "64"}, saves="oom-*"),),
    ),
    Bug(
        "CVE-2021-41039", "mosquitto", "excess work",
        like("mosquitto", "mosquitto-greedy"), twin="mosquitto",
        check=Check(r"^amplification in mosquitto_property_check_all"),
        # About the work from which statewalk has a lead, and the longest input that its check takes.
        rivals=(Rival("afl++", {"-t": "20", "-G": "65536"}, saves="out/default/hangs/id*"),),
    ),
    Bug(
        "CVE-2021-34434", "mosquitto", "wrong acceptance",
        Subject("mosquitto-dynsec-unfixed"), twin="mosquitto-dynsec",
        # After the prefix, nobody has the right to hear the broker's uptime.
        prefix="revocation", options=("--rule", r"never send \d+ seconds"),
        check=Check(r"^Rule: never send"),
        why_no_rival="nothing fails, and none looks at replies",
    ),
    Bug(
        "CVE-2022-40468", "tinyproxy", "disclosure",
        Subject("tinyproxy-unfixed", "tinyproxy", 8888, "HTTP"), twin="tinyproxy-template",
        # ASan sees it too, when the uninitialized URL has no end.
        check=Check(r"buffer-overflow.*indicate_http_error|^disclosure .*You asked for"),
        rivals=(HONGGFUZZ, AFL, LIBFUZZER),
    ),
    Bug(
        "CVE-2024-28182", "nghttp2", "excess work",
        Subject("nghttp2-unfixed"), twin="nghttp2",
        check=Check(r"^flood .*EXPECT_CONTINUATION"),
        why_no_rival="memory does not grow, and work only as the input does, so no limit tells it from a long request",
    ),
    Bug(
        "CVE-2023-51766", "exim", "wrong parsing",
        Subject("exim-unfixed"), twin="exim", is_compared=True,
        # A line of one dot has a bare LF before or after it, and the unfixed build replies.
        check=Check(r'the target +sends "\d{3}', messages=r"\\n\.\\n|(?<!\\r)\\n\.\\r\\n"),
        why_no_rival=NO_COMPARISON,
    ),
    Bug(
        "CVE-2021-32715", "hyper", "wrong parsing",
        Subject("hyper-unfixed"), twin="hyper", is_compared=True,
        # A Content-Length starts with a plus sign, and the fixed build answers 400.
        check=Check(r'the other +sends "HTTP/1\.\d 400', messages=r"(?i)content-length:( |\\t)*\+\d"),
        why_no_rival=NO_COMPARISON,
    ),
    Bug(
        "CVE-2023-49606", "tinyproxy", "use after free",
        Subject("tinyproxy-forward-unfixed", "tinyproxy", 8888, "HTTP"), twin="tinyproxy-forward",
        check=Check(r"heap-use-after-free.*remove_connection_headers"),
        rivals=(HONGGFUZZ, AFL, LIBFUZZER), is_tuned=False,
    ),
    Bug(
        "CVE-2023-3592", "mosquitto", "leak",
        like("mosquitto", "mosquitto-greedy"), twin="mosquitto",
        # What is lost is a property of the will.
        check=Check(r"^(memory-leak|Direct leak).*property__read_all.*will__read"),
        # No other rival looks for leaks while its server runs.
        rivals=(Rival("libfuzzer", sanitizer="detect_leaks=1:malloc_context_size=8"),), is_tuned=False,
    ),
    Bug(
        "CVE-2022-0367", "libmodbus", "out of bounds",
        Subject("libmodbus-unfixed", "modbus-server", 1502), twin="libmodbus",
        # It writes to whatever lies before the registers.
        check=Check(r"(?i)(heap-|segv).*write.*modbus_reply"),
        rivals=(AFL, HONGGFUZZ, LIBFUZZER), is_tuned=False,
    ),
    Bug(
        "CVE-2023-33476", "minidlna", "out of bounds",
        Subject("minidlna-unfixed", "minidlnad", 8200, "HTTP"), twin="minidlna",
        check=Check(r"memmove.*ProcessHttpQuery_upnphttp"),
        rivals=(HONGGFUZZ, AFL, LIBFUZZER), is_tuned=False,
    ),
    Bug(
        "CVE-2024-51741", "Redis", "assertion",
        Subject("redis-unfixed", "redis-server", 6379), twin="redis",
        check=Check(r"sdsCatPatternString"),
        rivals=(HONGGFUZZ, AFL, LIBFUZZER), is_tuned=False,
    ),
    Bug(
        "CVE-2024-10525", "mosquitto", "out of bounds",
        Subject("mosquitto-sub-unfixed"), twin="mosquitto-sub",
        check=Check(r"heap-buffer-overflow.*my_subscribe_callback"),
        why_no_rival="the target is a client, and so is the netdriver", is_tuned=False,
    ),
)

BUGS = {bug.name: bug for bug in TABLE}
