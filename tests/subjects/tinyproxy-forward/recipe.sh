# shellcheck shell=bash disable=SC2154
# As a forward proxy. The seeds ask for pages on its own port, so that it needs no other server.
# shellcheck source=/dev/null
source "$here/tinyproxy/recipe.sh"
