# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2024-3935, and a bridge to a broker that does not exist. The seeds are clients' alone.
# shellcheck source=/dev/null
source "$here/mosquitto/recipe.sh"

prepare() {
    patch -R -p1 -i debian/patches/0016-Fix-crash-on-bridge-*.patch
}
