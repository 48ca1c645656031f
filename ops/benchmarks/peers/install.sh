# Sourced by ./ops/bench. Installs the peers under .tools/peers.
# The Python peers run on $bench_python, as this project does.

peers=ops/benchmarks/peers

build_flue() {
    [ -x .tools/node/bin/node ] || conda_install 'nodejs>=22.19' node || cannot_install "Node.js 22"
    say "Building Flue's server in .tools/peers/flue"
    rm -rf .tools/peers/flue && cp -R $peers/flue .tools/peers/flue
    (PATH="$PWD/.tools/node/bin:$PATH" && cd .tools/peers/flue && npm ci --loglevel error && npx vite build) >&2
}

mkdir -p .tools/peers
once .tools/peers/flue/.installed "$peers/flue/*.* $peers/flue/src/*" build_flue
for peer in dbos langgraph; do
    once .tools/peers/$peer/.installed $peers/$peer/requirements.txt \
        fill_venv .tools/peers/$peer "$bench_python" --requirement $peers/$peer/requirements.txt
done
