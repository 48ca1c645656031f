# Sourced by the scripts in ops and by .ci/run. Each function installs what is missing and says so.
# Python packages go into .venv. Programs come from the system's package manager or, failing that,
# from conda-forge into .tools.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export PATH="$PWD/.venv/bin:$PWD/.tools/bin:$PATH"
unset PYTHONDONTWRITEBYTECODE # Or every process that a script starts would compile the source.
PREFERRED_PYTHON=3.13

say() { echo "==> $*" >&2; }
fail() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null; }

# An environment does not survive a move, so its folder is part of the fingerprint.
# shellcheck disable=SC2086
fingerprint() { echo "$(cd "$(dirname "$1")" 2>/dev/null && pwd -P) $(cat $2 | cksum)"; }

# once STAMP FILES COMMAND...: run the command unless it has succeeded since those files changed.
once() {
    local stamp=$1 files=$2
    shift 2
    [ "$(cat "$stamp" 2>/dev/null)" = "$(fingerprint "$stamp" "$files")" ] && return
    "$@" && fingerprint "$stamp" "$files" >"$stamp"
}

# Prefers conda-forge's Python, since the system's may be old or built without optimisation.
create_venv() {
    local python
    for python in "$(conda_python "$PREFERRED_PYTHON")" python3 python3.{14,13,12,11} python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
        say "Creating .venv with $("$python" --version)"
        "$python" -m venv --clear --without-pip .venv
        return
    done
    fail "Flue Workers needs Python 3.11 or newer on PATH."
}

pip_install() {
    say "Installing Python packages into .venv"
    if have uv; then
        uv pip install --quiet --compile-bytecode --python .venv/bin/python "$@"
    elif have_venv_pip; then
        .venv/bin/python -m pip install --quiet "$@"
    else # Debian's Python comes without ensurepip, but an outer pip can fill a venv.
        "$(.venv/bin/python -c 'import sys; print(sys._base_executable)')" -m pip \
            --python .venv/bin/python install --quiet "$@"
    fi
}

have_venv_pip() { .venv/bin/python -m pip --version >/dev/null 2>&1 || .venv/bin/python -m ensurepip >/dev/null 2>&1; }

# need_python runtime|development: the package and pip, or those with the test and lint tools.
need_python() {
    local how=--constraint
    [ "$1" = development ] && how=--requirement
    [ -x .venv/bin/python ] || create_venv
    once ".venv/.installed-$1" "pyproject.toml ops/requirements.lock" \
        pip_install "$how" ops/requirements.lock --editable . pip
}

# apt_install PACKAGE [SUDO...]
apt_install() {
    local package=$1
    shift
    say "Installing $package with ${*:+$* }apt-get"
    if [ -z "${apt_updated:-}" ]; then "$@" apt-get update -qq && apt_updated=yes; fi
    "$@" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$package" >/dev/null
}

# conda_install PACKAGE [FOLDER]: a FOLDER inside .tools keeps the package's programs off PATH.
conda_install() {
    local conda verb=create prefix=.tools${2:+/$2}
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return
    say "Installing $1 from conda-forge into $prefix"
    # conda refuses to make an environment in a folder that is not empty, so .tools must be one first.
    [ -d .tools/conda-meta ] || "$conda" create --quiet --yes --prefix "$PWD/.tools" --offline >/dev/null
    [ -d "$prefix/conda-meta" ] && verb=install
    "$conda" "$verb" --quiet --yes --prefix "$PWD/$prefix" --override-channels --channel conda-forge "$1" >/dev/null
}

# conda_python VERSION: print the path of conda-forge's build, which has profile-guided optimisation.
conda_python() {
    local python=.tools/python-$1/bin/python
    { [ -x "$python" ] || conda_install "python=$1" "python-$1"; } && echo "$python"
}

# fill_venv FOLDER PYTHON ARGUMENTS...: a new environment with what `uv pip install ARGUMENTS` puts in it.
fill_venv() {
    local folder=$1 python=$2
    shift 2
    say "Installing Python packages into $folder"
    uv venv --quiet --clear --python "$python" "$folder" &&
        uv pip install --quiet --compile-bytecode --python "$folder/bin/python" "$@"
}

# provide CHECK APT BREW CONDA: try each source that has a package name, until the check passes.
# The ways that need no password come first.
provide() {
    local check=$1 apt=$2 brew=$3 conda=$4
    have apt-get || apt=
    "$check" && return
    [ -n "$apt" ] && [ "$(id -u)" = 0 ] && apt_install "$apt" && "$check" && return
    [ -n "$conda" ] && conda_install "$conda" && hash -r && "$check" && return
    [ -n "$brew" ] && have brew && say "Installing $brew with Homebrew" && brew install --quiet "$brew" && "$check" && return
    [ -n "$apt" ] && [ "$(id -u)" != 0 ] && have sudo && apt_install "$apt" sudo && "$check"
}

have_redis() { have redis-server || have valkey-server; }
have_node() { have npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null; }
have_chromium() { have chromium-headless-shell || have chromium || have chromium-browser || have google-chrome; }
have_firefox() { have firefox || have firefox-esr; }
have_compose() { have docker-compose || docker compose version >/dev/null 2>&1; }
have_bubblewrap() { have bwrap; }
have_prometheus() { have prometheus && have promtool; }
have_postgres() {
    have brew && PATH="$PATH:$(brew --prefix)/opt/postgresql@17/bin"
    have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null
}

cannot_install() { fail "Could not install $1. Install it, or install micromamba and run this again."; }

need_postgres() { provide have_postgres postgresql postgresql@17 postgresql || cannot_install PostgreSQL; }
need_redis() { provide have_redis redis-server redis redis-server || cannot_install redis-server; }

npm_install() {
    say "Installing the published JavaScript clients into tests/npm"
    npm ci --prefix tests/npm --loglevel error
}

# The harness pins an older Pydantic AI than .venv has, so its tests put this folder on PYTHONPATH.
need_harness() {
    once .tools/harness/.installed ops/setup.sh pip_install --target .tools/harness --upgrade --no-deps \
        pydantic-ai-harness==0.81.0 pydantic-ai-slim==2.81.0 pydantic-graph==2.81.0
}

need_test_programs() {
    need_redis
    need_postgres
    provide have_node npm node 'nodejs>=20' || cannot_install "Node.js 20 or newer"
    provide have_chromium chromium-headless-shell "" "" || provide have_chromium chromium "" "" ||
        say "No Chromium: the browser tests will be skipped."
    provide have_firefox firefox-esr "" "" || say "No Firefox: its console tests will be skipped."
    provide have_compose "" docker-compose docker-compose || say "No Docker Compose: its check will be skipped."
    provide have_bubblewrap bubblewrap "" "" || say "No bubblewrap: the workspace test will be skipped."
    provide have_prometheus prometheus prometheus "" || say "No Prometheus: its tests will be skipped."
    need_harness
    once tests/npm/node_modules/.installed tests/npm/package-lock.json npm_install
}
