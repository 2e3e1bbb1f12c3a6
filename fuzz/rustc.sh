#!/usr/bin/env bash
# Runs the compiler for scripts/fuzz, with no tracing of the comparisons inside the regex engine.
# That would take two thirds of the screen reader's time, and its seeds already hold the words that it looks for.
[[ " $* " != *" --crate-name regex_lite "* ]] || set -- "$@" -Cllvm-args=-sanitizer-coverage-trace-compares=false
exec "$@"
