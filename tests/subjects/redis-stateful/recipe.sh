# shellcheck shell=bash disable=SC2034,SC2154
# With the planted bugs of bench/states.
# shellcheck source=/dev/null
source "$here/redis/recipe.sh"
files=redis
# shellcheck source=/dev/null
source "$repository/bench/planted/stateful/plant.sh"
