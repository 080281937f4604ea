# shellcheck shell=bash disable=SC2034,SC2154
package=proftpd-dfsg
version=1.3.8

compile() {
    instrumented ./configure --disable-auth-pam --disable-cap --disable-ident
    instrumented make proftpd
    need openssl openssl
    printf 'anna:%s:1500:1500::%s:/bin/sh\n' "$(openssl passwd -1 -salt fixed secret)" "$out/home" \
        >"$out/users"
    # The user who logs in writes here, in statewalk's memory only.
    install -d -m 777 "$out/home"
}

command_line() {
    printf '%s\n' "$out/source/proftpd" -n -c "$out/proftpd.conf"
}

options() {
    printf '%s\n' --user root
}
