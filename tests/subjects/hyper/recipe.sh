# shellcheck shell=bash disable=SC2034,SC2154
# hyper is a library, so the program is the one in server/.
registry=cargo
package=hyper
version=0.14.10
folder=

compile() {
    cp -R "$here/hyper/server" .
    cd server || return
    # Cargo does not cap the lints of a dependency by path, and this one is older than many of them.
    RUSTFLAGS=--cap-lints=allow instrumented cargo build --release --target-dir target
    cp target/*/release/hyper-server "$out"
    rm -rf target
}

command_line() {
    printf '%s\n' "$out/hyper-server"
}
