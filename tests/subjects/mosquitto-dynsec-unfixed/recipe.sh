# shellcheck shell=bash disable=SC2034
# With CVE-2021-34434, by which a lasting session keeps a subscription that is no longer allowed.
twin_of mosquitto-dynsec
patched_until='CVE-2021-34434*'
