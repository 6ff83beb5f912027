#!/bin/sh
# Writes a root file system with Python to standard output, as a tar archive, from the packages of a Debian release.
# relbox builds on it where it reaches no image registry. Needs mmdebstrap.
set -eu
# The hook removes what mmdebstrap copies from this machine, so that no published image carries it.
exec mmdebstrap --quiet --variant=apt --include=python3,python3-venv,ca-certificates,libstdc++6,tzdata \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' "$1" -
