# shellcheck shell=bash disable=SC2034
# With CVE-2024-8376. Version 2.0.11 itself lacks that: it comes with the code that an earlier one
# of Debian's patches takes from 2.0.12. So the patches are applied up to its fix.
twin_of mosquitto
patched_until='CVE-2024-8376*'
