# shellcheck shell=bash disable=SC2034,SC2154
# With CVE-2024-8376. Version 2.0.11 itself lacks that: it comes with the code that an earlier one
# of Debian's patches takes from 2.0.12. So the patches are applied up to its fix.
# shellcheck source=/dev/null
source "$here/mosquitto/recipe.sh"
unpatched=yes
files=mosquitto

prepare() {
    sed '/CVE-2024-8376/,$d' debian/patches/series | xargs -I NAME patch -p1 -i debian/patches/NAME
}
