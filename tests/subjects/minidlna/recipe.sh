# shellcheck shell=bash disable=SC2034,SC2154
package=minidlna
version=1.3.0

compile() {
    need autoreconf autoconf
    need autopoint autopoint
    pkg-config --exists flac id3tag libavformat libexif libjpeg sqlite3 vorbis ||
        fail "minidlna needs libraries: run scripts/setup bench"
    autoreconf -fi
    instrumented ./configure --disable-nls CFLAGS='-g -O1'
    instrumented make minidlnad
    # Its database is written here, in memory only.
    install -d -m 777 "$out/home" "$out/media"
}

command_line() {
    printf '%s\n' "$out/source/minidlnad" -S -f "$out/minidlna.conf" -P "$out/home/pid"
}
