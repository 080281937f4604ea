# shellcheck shell=bash disable=SC2034
# With CVE-2024-3935, by which the upstream broker can crash a bridge that remaps topics.
twin_of mosquitto-bridge
reversed=('*Fix-crash-on-bridge*')
