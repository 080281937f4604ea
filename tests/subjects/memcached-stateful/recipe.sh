# shellcheck shell=bash disable=SC2034,SC2154
# With the planted bugs of bench/states.
# shellcheck source=/dev/null
source "$here/memcached/recipe.sh"
files=memcached
# shellcheck source=/dev/null
source "$repository/bench/planted/stateful/plant.sh"
