# Sourced after setup.sh. The programs that tests/production runs Flue Workers with.
# A test whose program is missing is skipped.

have_pgbouncer() { have pgbouncer || [ -x /usr/sbin/pgbouncer ]; }
have_nginx() { have nginx || [ -x /usr/sbin/nginx ]; }
have_sqlite() { have sqlite3; }
have_valkey() { have valkey-server || [ -x .tools/valkey/bin/valkey-server ]; }

# Into a folder of its own, because the package would replace .tools' redis-server.
install_valkey() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return
    say "Installing valkey-server from conda-forge into .tools/valkey"
    # conda refuses to make an environment in a folder that is not empty, so .tools must be one first.
    [ -d .tools/conda-meta ] || "$conda" create --quiet --yes --prefix "$PWD/.tools" --offline >/dev/null
    "$conda" create --quiet --yes --prefix "$PWD/.tools/valkey" --override-channels --channel conda-forge \
        valkey-server >/dev/null
}

need_production_programs() {
    provide have_pgbouncer pgbouncer pgbouncer "" || say "No PgBouncer: its test will be skipped."
    provide have_nginx nginx-light nginx "" || say "No nginx: its test will be skipped."
    provide have_sqlite sqlite3 sqlite sqlite || say "No sqlite3: its backup test will be skipped."
    have_valkey || install_valkey || say "No Valkey: its test will be skipped."
}
