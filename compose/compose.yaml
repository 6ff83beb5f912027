# The harness as a container, for method images. It starts each method's container through the engine's socket.
#
#   relbox build --harness
#   RELBOX_USER=$(id -u):$(id -g) DOCKER_GROUP=$(stat -c %g /var/run/docker.sock) \
#       docker compose -f compose/compose.yaml run --rm harness bench REPOSITORY@sha256:...
#
# The current folder is mounted at its own path: tasks are read from it, and results and the cache are written to it.
name: relbox
services:
  harness:
    image: ${RELBOX_HARNESS_IMAGE:-localhost/relbox/harness:latest}
    user: ${RELBOX_USER:?set RELBOX_USER to your user and group ids, so that the results belong to you}
    group_add: ["${DOCKER_GROUP:-0}"]
    # For downloads of data and weights. The methods' containers have no network.
    network_mode: host
    working_dir: ${PWD}
    environment:
      RELBOX_CACHE_DIR: ${PWD}/.relbox/cache
      RELBENCH_CACHE_DIR: ${PWD}/.relbox/relbench
      RELBOX_SOCKET_VOLUME: relbox-sockets
    volumes:
      - ${PWD}:${PWD}
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - sockets:/run/relbox
volumes:
  sockets:
    name: relbox-sockets
