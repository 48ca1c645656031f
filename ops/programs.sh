# Sourced after setup.sh. The programs that tests/production runs Flue Workers with.
# A test whose program is missing is skipped.

have_pgbouncer() { have pgbouncer || [ -x /usr/sbin/pgbouncer ]; }
have_nginx() { have nginx || [ -x /usr/sbin/nginx ]; }
have_sqlite() { have sqlite3; }
have_valkey() { have valkey-server || [ -x .tools/valkey/bin/valkey-server ]; }

need_production_programs() {
    provide have_pgbouncer pgbouncer pgbouncer "" || say "No PgBouncer: its test will be skipped."
    provide have_nginx nginx-light nginx "" || say "No nginx: its test will be skipped."
    provide have_sqlite sqlite3 sqlite sqlite || say "No sqlite3: its backup test will be skipped."
    # Into a folder of its own, because the package would replace .tools' redis-server.
    have_valkey || conda_install valkey-server valkey || say "No Valkey: its test will be skipped."
}
