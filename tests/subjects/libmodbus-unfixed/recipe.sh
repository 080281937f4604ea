# shellcheck shell=bash disable=SC2034
# With CVE-2022-0367, a write before the first register.
twin_of libmodbus
reversed=('*fix-copy-paste-error*')
