# Sourced by .ci/run: a private Docker engine that leaves the machine's network alone, and a base image for it.
install_missing dockerd:docker.io mmdebstrap:mmdebstrap docker-registry:docker-registry
# In memory, because writing and then deleting the images with torch takes minutes on disk. They reach 13 GiB.
mkdir "$CI_DIR/docker"
mount -t tmpfs -o size=18g tmpfs "$CI_DIR/docker"
export DOCKER_HOST="unix://$CI_DIR/docker.sock"
dockerd --data-root "$CI_DIR/docker" --exec-root "$CI_DIR/docker-run" --pidfile "$CI_DIR/docker.pid" -H "$DOCKER_HOST" \
    --iptables=false --ip-forward=false --ip-masq=false --bridge=none >"$CI_DIR/docker.log" 2>&1 &
echo "$CI_DIR/docker.pid" >>"$CI_DIR/pidfiles"
for _ in $(seq 120); do
    docker version >/dev/null 2>&1 && break
    sleep 0.5
done
docker version >/dev/null || { cat "$CI_DIR/docker.log"; exit 1; }
sh images/bootstrap-python.sh bookworm | docker import - localhost/relbox-python:3.11
