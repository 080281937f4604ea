# shellcheck shell=bash disable=SC2034
# With CVE-2024-10525, a read past an empty list of reason codes.
twin_of mosquitto-sub
reversed=('*SUBACK-with-missing*')
