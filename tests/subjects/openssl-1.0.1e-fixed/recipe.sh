# shellcheck shell=bash
# Without CVE-2014-0160. No registry has 1.0.1g, so the length of a heartbeat is checked here.
twin_of openssl-1.0.1e

prepare() {
    sed -i '/^tls1_process_heartbeat/,/^\t}/ s/n2s(p, payload);/& if (payload + 19 > s->s3->rrec.length) return 0;/' ssl/t1_lib.c
    grep -q 'payload + 19' ssl/t1_lib.c || fail "tls1_process_heartbeat is not as in 1.0.1e"
}
