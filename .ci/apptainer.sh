# Sourced as root by .ci/run, with $CI_DIR set: puts a working `apptainer` in $CI_DIR/bin.
micromamba create --yes --quiet --prefix "$CI_DIR/apptainer" --channel conda-forge apptainer=1.4.5 >/dev/null
# Apptainer must run as an ordinary user, as on a cluster, but the tests' Python and files are root's alone. In a user
# namespace it is `nobody`, without capabilities, and can still read them.
cat >"$CI_DIR/bin/apptainer" <<END
#!/bin/sh
export PATH="$CI_DIR/apptainer/bin:\$PATH" APPTAINER_CONFIGDIR="$CI_DIR/apptainer/user"
export APPTAINER_MKSQUASHFS_ARGS="-comp lz4"  # Much faster to write than the default.
exec unshare --user --map-user=65534 --map-group=65534 "$CI_DIR/apptainer/bin/apptainer" "\$@"
END
chmod +x "$CI_DIR/bin/apptainer"
