# What a command prints, by its program and, where it matters, its subcommand.
# Any other command is judged by its output.
content: [
  ag, awk, base64, bat, cat, column, cut, curl, diff, du, env, fd, find, gh, git, grep, egrep, head,
  hexdump, jq, less, ls, man, more, nl, od, printenv, ps, psql, rg, sed, solpi, sort, sqlite3, stat,
  strings, tac, tail, tree, uniq, wc, xxd, yq, go doc, go list, npm ls, npm view, cargo tree,
  cargo metadata, pip list, pip show, pip freeze, kubectl get, kubectl describe, docker inspect,
]
logs: [
  cc, clang, clang++, cmake, ctest, eslint, g++, gcc, gfortran, golangci-lint, javac, jest, mitsuba,
  mocha, mypy, nox, phpunit, povray, pre-commit, prove, pylint, pyright, pytest, rspec, rustc, tox,
  tsc, unittest, vitest, webpack, apt-get, docker build, pip install,
]
# These do what their target says, so they print a log only for one of the `tasks`.
runners: [
  bazel, bazelisk, bun, cabal, cargo, composer, deno, dotnet, go, just, meson, mise, mix, npm, pnpm,
  ruff, swift, task, yarn, zig,
]
# With these, `run` comes before the target.
script_runners: [bun, composer, mise, npm, pnpm, yarn]
# Like runners, but with no target they build.
builders: [gradle, gradlew, make, mvn, ninja, rake, xcodebuild]
tasks: [
  all, assemble, build, check, ci, clean, clippy, compile, install, lint, package, test, tests,
  typecheck, verify, vet,
]
content_options: [--help, --dry-run, --collect-only, gcc -E, g++ -E, cc -E, clang -E, make -n]
# An option or target that starts with one of these, such as `--showConfig`, asks for a report.
asking: [bench, benchmark, co, describe, dump, explain, help, list, print, show]
silent: [".", cd, chmod, cp, echo, exit, export, git add, mkdir, mv, printf, pushd, popd, rm, set, sleep, source, tee, touch, "true"]
