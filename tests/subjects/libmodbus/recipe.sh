# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# libmodbus is a library, so the program is server.c.
package=libmodbus
version=3.1.6

compile() {
    need autoreconf autoconf
    need libtoolize libtool
    autoreconf -i
    instrumented ./configure --disable-shared --disable-tests CFLAGS='-g -O1'
    instrumented make -C src
    instrumented sh -c '$CC -g -O1 -Wall -Wextra -Werror -I src -c "$0" &&
        $CC server.o src/.libs/libmodbus.a -o modbus-server' "$here/libmodbus/server.c"
}

command_line() {
    printf '%s\n' "$out/source/modbus-server"
}
