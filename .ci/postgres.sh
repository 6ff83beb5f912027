# Sourced as root by .ci/run, with $CI_DIR set: starts a private PostgreSQL on loopback, and exports
# RELBOX_TEST_POSTGRES, the URL of its owner. Tests make their own databases and roles there.
install_missing pg_createcluster:postgresql
postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -1)
postgres_dir="$CI_DIR/postgres"
postgres_port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
postgres_password=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
install --directory --owner postgres --mode 700 "$postgres_dir"
install --owner postgres --mode 600 <(echo "$postgres_password") "$postgres_dir/password"
env --chdir / runuser --user postgres -- "$postgres_bin/initdb" --pgdata "$postgres_dir/data" --no-sync \
    --encoding UTF8 --locale C --auth scram-sha-256 --pwfile "$postgres_dir/password" >/dev/null
env --chdir / runuser --user postgres -- "$postgres_bin/pg_ctl" start --silent --pgdata "$postgres_dir/data" \
    --log "$postgres_dir/log" --options "-p $postgres_port -h 127.0.0.1 -k '' -c fsync=off"
head -1 "$postgres_dir/data/postmaster.pid" >"$postgres_dir/pid"
echo "$postgres_dir/pid" >>"$CI_DIR/pidfiles"
export RELBOX_TEST_POSTGRES="postgresql://postgres:$postgres_password@127.0.0.1:$postgres_port/postgres"
