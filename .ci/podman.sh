# Sourced as root by .ci/run, after docker.sh: starts rootless Podman as an ordinary user, and puts `relbox-rootless` in
# $CI_DIR/bin, which runs this checkout's relbox as that user against that engine.
install_missing podman:podman newuidmap:uidmap runc:runc /usr/bin/python3.11:python3.11
podman_home="$CI_DIR/podman"
id relbox-ci >/dev/null 2>&1 || useradd --no-create-home relbox-ci
install -d -o relbox-ci "$podman_home" "$podman_home/run"
as_user="env HOME=$podman_home XDG_RUNTIME_DIR=$podman_home/run setpriv --reuid relbox-ci --regid relbox-ci --init-groups"
install -d -o relbox-ci "$podman_home/.config" "$podman_home/.config/containers"
# runc, because crun refuses a machine with both versions of control groups. The default storage copies every layer.
printf '[engine]\nruntime = "runc"\n' >"$podman_home/.config/containers/containers.conf"
printf '[storage]\ndriver = "overlay"\n' >"$podman_home/.config/containers/storage.conf"
# The tests' registries listen on loopback, without TLS.
printf '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n' >"$podman_home/.config/containers/registries.conf"
docker save localhost/relbox-python:3.11 | (cd / && $as_user podman load --quiet >/dev/null)
(cd / && exec $as_user podman system service --time 0 "unix://$podman_home/run/podman.sock" >"$CI_DIR/podman.log" 2>&1) &
echo $! >"$CI_DIR/podman.pid"
printf '%s\n' "$CI_DIR/podman.pid" "$podman_home/run/libpod/tmp/pause.pid" >>"$CI_DIR/pidfiles"
# The tests' Python and the folders above the checkout may be root's alone. So this takes Debian's Python, with the tests'
# packages, and shows the checkout at a second path, in a mount namespace that ends with the command.
checkout="$CI_DIR/checkout"
mkdir "$checkout"
cat >"$CI_DIR/bin/relbox-rootless" <<END
#!/bin/sh
unset UV_CACHE_DIR
export PATH=/usr/bin:/bin PYTHONPATH="$checkout/harness:$checkout/methods/sdk:$checkout/.venv/lib/python3.11/site-packages"
export DOCKER_HOST="unix://$podman_home/run/podman.sock" RELBOX_CACHE_DIR="$podman_home/cache" UV_PYTHON_PREFERENCE=only-system
exec unshare --mount sh -c 'mount --bind --read-only "$PWD" "$checkout" && exec "\$@"' sh \\
    $as_user /usr/bin/python3.11 -m relbox "\$@"
END
chmod +x "$CI_DIR/bin/relbox-rootless"
timeout 60 sh -c "until [ -S $podman_home/run/podman.sock ]; do sleep 0.2; done"
