# shellcheck shell=bash disable=SC2034,SC2154
package=redis
version=7.0.15

compile() {
    # ASan sees only blocks that come from the C library's allocator.
    instrumented make -C src redis-server MALLOC=libc USE_SYSTEMD=no
}

command_line() {
    printf '%s\n' "$out/source/src/redis-server" "$out/redis.conf"
}
