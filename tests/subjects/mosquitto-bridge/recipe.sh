# shellcheck shell=bash disable=SC2154
# With a bridge to a broker that does not exist. The seeds are clients' alone.
# shellcheck source=/dev/null
source "$here/mosquitto/recipe.sh"
