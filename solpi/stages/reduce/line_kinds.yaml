# How lines of a log are told apart, as RE2 patterns over a line without colours or timestamps.
# A line is of the first kind that matches. A pipeline's own patterns come before all of these.
lines:
  - excerpt:
      - '^\s*\d+ [|│]( |$)'
      - '^\s+(raise|except|throw|catch|with|assert|def|class|if|return) '
  - passed:
      - '^\s*(ok|PASS|PASSED|SKIP|SKIPPED|XFAIL|--- (PASS|SKIP):|=== (RUN|PAUSE|CONT|NAME)|# Subtest:|[✓✔√○↓])(\s|$)'
      - '\s(PASSED|SKIPPED|XFAIL|XPASS|SUCCESS|UP-TO-DATE|FROM-CACHE|NO-SOURCE)(\s+\[ *\d+%\]|\s+\(.*|\s*$)'
      - '\.\.\. ?(ok|skipped.*|ignored.*|done)$|\.{3,} *(Passed|Skipped)\b|^\[ +(RUN|OK) +\]|= \.$'
      - '^\s*Passed \S.* \[[^\]]*s\]$'
  - failure:
      - '^\s*Failed \S.* \[[^\]]*s\]$|\s(FAILED|TIMEOUT) in [\d.]+s'
      - '^\W*(FAIL|FAILED|FAILURE|ERROR|TIMEOUT|SIG[A-Z]+)(:| +[^\s:]+::| +\[|\s*$)|^\W*(FAIL|FAILED)\s'
      - '(\s|\*)(FAIL|FAILED|ERROR)(\s+\[ *\d+%\]|\s+\(.*\))?\s*$|(\.{3}|\*{3})(Failed|Timeout|Exception|Not Run)'
      - '^\s*(not ok\b|[✕✖✗✘×●❌] )|^\s*\d+\) +\S'
      - '^(_{2,} .+ _{2,}|_ \S{3,}.* _|-{4} .+ std(out|err) -{4}|=+ (ERRORS|FAILURES) =+)$'
      - '(?i)^\W*(failed test|failures?:$|failing \w+:$)'
  - error:
      - '(?i)^\W*(\S+:\d+\S* )?(fatal|(fatal )?error)(\[\w+\])?:'
  - pointer:
      - '^\s*(-->|┌─|╭─\[) ?\S+:\d+'
  - frame:
      - '^\s*at .*\.\w+:line \d+$'
      - '^\s*(at|test at|from|#\d+|#|❯|›|in) .*[\w>]\.\w+[:(]\d+'
      - '(?i)^\W*(in )?(test )?(file )?\S*\.\w+\S?,? line \d+[^:]*:?$'
      - '^\S+\.\w+:\d+: ?(in \S.*)?$|^\s*(\S+ )?\S+\.\w+:\d+(:\d+)?( \+0x\w+|:|:in .*)?$'
      - '\b(at|by) 0x\w+: '
      - '^\S+:\d+:(\d+:)? +required (from|by)'
  - detail:
      - '^\s*(\S+:\d+:(\d+:)? +)?(= )?(note|help|hint):'
      - '^(In file included| +) from '
  - warning:
      - '(?i)(^|[\s\[(:])warn(ing)?(\[\w+\]| [A-Z]+\d+)?[:\])]|^\s*\d+:\d+\s+warning\s|^\W*(npm )?warn(ing)?\s'
      - '^[^E].*[a-z]Warning: '
  - error:
      - '(?i)(^|[\s\[(:=.])(error|fatal|panic|critical|severe|exception)(\[\w+\]| [A-Z]+\d+)?\)?(:($|[^:])|\])'
      - '(?i)^\s*\d+:\d+\s+(error|✖)\s|^\W*(npm |\w+ )?(error|err!|fatal)( |$)'
      - '(^|\s)(ERROR|FATAL|CRITICAL|PANIC)(\s|$)|^[eE]: |^! |^E {1,3}\S'
      - '\b[A-Z]\w*(Error|Exception|Failure|Fault)(:($|[^:])| \[)|^\s*([\w.]+\.)?[A-Z]\w*(Error|Exception)$'
      - '(?i)segmentation fault|core dumped|bus error|stack overflow|out of memory|^killed|sanitizer:|deadlock|data race'
      - '(?i)undefined (reference|symbol)|multiple definition|command not found|assert(ion)? .*failed|assert(ion)? failed|failed assert'
      - '^terminate called|^\s+what\(\): |^\S.* at \S+ line \d+(, <\S+> line \d+)?\.$'
      - 'panicked at|^Traceback \(|^\s*Caused by|^Exception in |: \*\*\* |^\* What went wrong|Invalid (read|write|free)'
  - summary:
      - '(?i)\b\d+ (tests? |specs? |examples? |scenarios? |runs?, |checks? )?(passed|failed|passing|failing|failures?|errors?|problems?|assertions)\b( |[,.)]|$)'
      - '(?i)^\W*(tests?( run)?|failures|failed|passed|errors|result|test (result|suites|files)|total tests):? +(\d|ok|fail|pass)'
      - '^[#ℹ] +(tests|pass|fail|cancelled) +\d+'
      - '^(Ran \d+ tests?|OK( \(.*\))?$|BUILD (SUCCESS|FAIL))'
      - '(?i)^(build|compilation) (succeeded|finished|complete)|^\s*Finished `|^Saved: |^Successfully (built|installed)'
  - diagnostic:
      - '^\s*[\w./\\@~+-]*\w\.[A-Za-z]\w*(:\d+(:\d+)?:?|\(\d+(, ?\d+)?\) ?:) +\S'
  - command:
      - '^\s*(\$ |##\[group\]Run |PipelineAccess command|\[Pipeline\] \{ |#\d+ \[.*\] RUN )'
  - evidence:
      - '(?i)^\W*(expected|received|actual|got|want(ed)?|left|right|but|which is|symbol|location|reason|message)\b'
      - '^\s*>\s+\S|^E\s+\S|^\s*[-+] +\S'
      - '\^+[-~ ]* +[a-z`]'
  - trouble:
      - '(?i)\b(fail(s|ed|ure)?|cannot|can.t|could ?n.?.t|unable to|not found|no such|denied|refused|timed out|conflict\w*|mismatch\w*|invalid|unexpected|missing|abort(ed|ing)?|crash(ed)?|leak(ed)?|lost|exit(ed|ing)? (with )?(code|status))(\s|[:,.!]|$)'
  - passed:
      - '^\s*(Compiling|Checking|Downloading|Downloaded|Collecting|Installing|Unpacking|Building|Linking|Using cached|Requirement already|Fresh|Start +\d+:|Fra:\d+|Rendered \d+) '
      - '^\s*\[ *\d+(%|/\d+)\] |\d+%\||^[.sxXFE]+ *(\[ *\d+%\])?$|make\[\d+\]: (Entering|Leaving)'

# Frames that are not the project's own.
library: 'site-packages|dist-packages|node_modules|node:|/usr/(local/)?(lib|include|share|go)|/lib/python|/rustc/|\.cargo/|/gems/|<frozen|/src/(runtime|testing)/|\bat (java|jdk|sun|org\.(junit|gradle|apache))\.'

# Programs, with their subcommand where it matters. Any other is judged by its output.
content: [
  ag, awk, base64, bat, cat, column, cut, curl, diff, du, env, fd, find, gh, git, grep, egrep, head,
  hexdump, jq, less, ls, man, more, nl, od, printenv, ps, psql, rg, sed, solpi, sort, sqlite3, stat,
  strings, tac, tail, tree, uniq, wc, xxd, yq, go doc, go list, npm ls, npm view, cargo tree,
  cargo metadata, pip list, pip show, pip freeze, kubectl get, kubectl describe, docker inspect,
]
logs: [
  bazel, blender, build, cargo, cc, check, clang, clang++, cmake, ctest, dotnet, eslint, g++, gcc,
  bazelisk, cabal, gfortran, swift, xcodebuild, go build, go test, go vet, golangci-lint, gradle, gradlew, javac, jest, lint, make,
  meson, mitsuba, mocha, mvn, mypy, ninja, nox, phpunit, pip install, povray, pre-commit, prove,
  pylint, pyright, pytest, rspec, ruff, rustc, test, tox, tsc, typecheck, unittest, vitest, webpack,
  npm ci, npm install, docker build, apt-get,
]
# These print whatever the program that they run prints.
unknown: [cargo run, dotnet run]
# With these, the name of the script counts, as in `npm run test:unit`.
runners: [bun, composer, deno, just, mise, mix, npm, pnpm, rake, task, yarn, zig]
content_options: [--help, --dry-run, gcc -E, g++ -E, cc -E, clang -E, make -n]
silent: [".", cd, chmod, cp, echo, exit, export, git add, mkdir, mv, printf, pushd, popd, rm, set, sleep, source, tee, touch, "true"]
