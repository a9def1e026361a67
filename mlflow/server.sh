#!/usr/bin/env bash
# A team's MLflow server on a PostgreSQL of its own: mlflow/server.sh FOLDER [mlflow server options]
#
# FOLDER keeps the database and the artifacts. PostgreSQL has only a socket in there, so it needs
# no password. MLflow listens on 127.0.0.1:5000 unless --host or --port says otherwise.
# Needs `apt-get install postgresql` and `pip install '.[server]'`.
set -euo pipefail
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
export MLFLOW_MODEL_CATALOG_URI=

fail() { echo "error: $1" >&2; exit 2; }
[[ $# -ge 1 && $1 != -* ]] || fail "give the folder for the server's data: $0 FOLDER"
folder=$(realpath -m -- "$1")
shift
database=$folder/postgres

# A database opens only with the version that made it.
version=$(cat "$database/PG_VERSION" 2>/dev/null || ls /usr/lib/postgresql 2>/dev/null | sort -n | tail -1 || true)
bin=/usr/lib/postgresql/$version/bin
[[ -x $bin/initdb ]] || fail "PostgreSQL $version is missing: apt-get install postgresql${version:+-$version}"
venv=$(dirname "$(realpath "$0")")/../.venv/bin
command -v mlflow >/dev/null || PATH=$venv:$PATH
python -c "import psycopg2" 2>/dev/null || fail "its driver is missing: pip install '.[server]'"

owner=()
mkdir -p "$folder/artifacts"
if [[ $EUID -eq 0 ]]; then  # PostgreSQL refuses to run as root.
  owner=(setpriv --reuid postgres --regid postgres --init-groups)
  chmod go+x "$folder"
  install -d -o postgres -m 700 "$database"
  "${owner[@]}" test -w "$database" || fail "the user postgres cannot reach $folder. Try one in /srv."
fi
postgres() { (cd / && "${owner[@]}" "$bin/$1" -D "$database" "${@:2}"); }

[[ -f $database/PG_VERSION ]] ||
  postgres initdb --username mlflow --auth-local trust --auth-host reject --encoding UTF8 >/dev/null
postgres pg_ctl status >/dev/null && fail "a server is already using $folder."
postgres pg_ctl start --silent --log "$database/log" \
  -o "-c listen_addresses= -c unix_socket_directories=$(printf %q "\"$database\"")"

server=
stop() {
  [[ -z $server ]] || { kill -- "-$server" 2>/dev/null && wait "$server"; } || true
  postgres pg_ctl stop --silent --mode fast
}
trap stop EXIT
trap 'exit 130' INT TERM HUP

# In a process group of its own, so that stopping it stops its workers too.
PGHOST=$database setsid mlflow server --backend-store-uri postgresql+psycopg2://mlflow@/postgres \
  --artifacts-destination "$folder/artifacts" \
  --host 127.0.0.1 --port 5000 --workers 2 "$@" &
server=$!
wait "$server"
