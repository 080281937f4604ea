# shellcheck shell=bash disable=SC2034
# What the benchmarks share. The subjects come from `tests/subjects/build`, under the same
# STATEWALK_CACHE. STATEWALK names the program; by default Cargo builds this checkout's.

repository=$(realpath "$(dirname "$0")/..")
subjects=${STATEWALK_CACHE:-$repository/.cache}/subjects

fail() {
    echo "$0: $*" >&2
    exit 2
}

command -v jq >/dev/null || fail "jq is missing: apt install jq"
if [[ -z ${STATEWALK:-} ]]; then
    (cd "$repository" && cargo build --quiet --release)
    STATEWALK=${CARGO_TARGET_DIR:-$repository/target}/release/statewalk
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# For jq: a field of a list of trials, as its median and range.
medians='def spread(f): map(f) | sort | "\(.[length / 2 | floor]) (\(.[0]) to \(.[-1]))";'
# For jq: a number, rounded and with commas between its thousands.
grouped='def grouped: round | tostring | gsub("(?<digit>[0-9])(?=([0-9]{3})+$)"; "\(.digit),");'

# Sets `command` to a subject's command line, and `options` to what statewalk needs for it.
subject() {
    [[ -f $subjects/$1/command ]] || fail "$1 is not built: run tests/subjects/build $1"
    mapfile -t command <"$subjects/$1/command"
    options=()
    [[ ! -f $subjects/$1/options ]] || mapfile -t options <"$subjects/$1/options"
}

# campaign NAME OUT OPTIONS...: fuzzes `command`, from the subject's seeds if it has any and
# UNSEEDED is not set.
campaign() {
    local name=$1 out=$2 seeds=()
    shift 2
    [[ -n ${UNSEEDED:-} || -z $(ls "$subjects/$name/seeds") ]] || seeds=(-i "$subjects/$name/seeds")
    "$STATEWALK" run "${seeds[@]}" "${options[@]}" -o "$out" "$@" -- "${command[@]}" >"$out.log" 2>&1 ||
        [[ $? -eq 1 ]] || fail "the campaign on $name did not run: $(cat "$out.log")"
}
