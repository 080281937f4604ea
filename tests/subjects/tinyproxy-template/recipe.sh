# shellcheck shell=bash disable=SC2034,SC2154
# With an error page that shows the URL.
# shellcheck source=/dev/null
source "$here/tinyproxy/recipe.sh"
