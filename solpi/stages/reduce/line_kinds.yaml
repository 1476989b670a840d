# Hints that rank lines, as RE2 patterns over a line without colours or timestamps. What is unusual
# in a log is found without them. A line is of the first kind that matches, and a pipeline's own
# patterns come before all of these.
lines:
  - source:
      - '^\s*\d+ [|│]( |$)'
      - '^\s+(raise|except|throw|catch|with|assert|def|class|if|return) '
  - passed:
      - '^\W*(ok|OK|PASS|PASSED|SKIP|SKIPPED|XFAIL|RUN)(:|\]|\s)|^\s*(# Subtest:|[✓✔√○↓]\s)'
      - '[\s:](PASS|PASSED|SKIPPED|XFAIL|XPASS|SUCCESS|UP-TO-DATE|FROM-CACHE|NO-SOURCE)(\s+\[ *\d+%\]|\s+\(.*|\W*$)'
      - '(?i)\.\.\. *(\[?ok\]?$|done$|(skipped|ignored|passed)\b)'
  - exit:
      - '(?i)\bexit(ed|ing)? (with )?(exit )?(code|status):? [1-9]\d*\W*$|: \*\*\* .*Error \d+$'
  - failure:
      - '\b(FAIL|FAILED|FAILURES?)\b|^\W*(ERROR|TIMEOUT|SIG[A-Z]+)(:| +[^\s:]+::| +\[|\s*$)|\sERROR(\s+\[ *\d+%\])?$'
      - '(?i)^\W*(fail|failed)(\]|:? +[^\s\d])|(\.{3}|\*{3}) *(failed|timeout|exception)'
      - '^\s*(not ok\b|[✕✖✗✘×●❌] )|^\s*\d+\) +\S'
      - '^(_+ .{3,} _+|-{4} .+ std(out|err) -{4}|=+ ERRORS =+)$'
  - error:
      - '(?i)^\W*(\S+:\d+\S* )?(fatal|(fatal )?error)(\[\w+\])?:'
  - pointer:
      - '^\s*(-->|┌─|╭─\[) ?\S+:\d+'
  - detail:
      - '^\s*(\S+:\d+:(\d+:)? +)?(= )?((note|help|hint):|required (from|by) |in \S+$)'
  - warning:
      - '(?i)(^|[\s\[(:])warn(ing)?(\[\w+\]| [A-Z]+\d+)?[:\])]|^\s*\d+:\d+\s+warning\s|^\W*(npm )?warn(ing)?\s'
      - '^[^E].*[a-z]Warning: '
  - error:
      - '(?i)(^|[\s\[(:=.])(error|fatal|panic|critical|severe|exception)(\[\w+\]| [A-Z]+\d+)?\)?(:($|[^:])|\])'
      - '(?i)^\s*\d+:\d+\s+(error|✖)\s|^\W*(\w+ )?(error|err!|fatal)( |$)'
      - '(^|\s)(ERROR|FATAL|CRITICAL|PANIC)(\s|$)|^[eE]: |^! |^E {1,3}\S'
      - '\b[A-Z]\w*(Error|Exception|Failure|Fault)(:($|[^:])| \[)|^\s*([\w.]+\.)?[A-Z]\w*(Error|Exception)$'
      - '(?i)segmentation fault|undefined (reference|symbol)|multiple definition|(assert|expect)\w* .*failed|panicked at|^Traceback \('
  - summary:
      - '(?i)\b\d+ (\w+,? )?(passed|failed|passing|failing|failures?|errors?|problems?|assertions)\b( |[,.)]|$)'
      - '(?i)^\W*(tests?( run)?|fail(ures|ed)?|pass(ed)?|errors|result|test (result|suites|files)|total tests):? +(\d|ok\b)'
      - '^(Ran \d+ tests?|OK( \(.*\))?$|Saved: )'
  - diagnostic:
      - '^\s*[\w./\\@~+-]*\w\.[A-Za-z]\w*(:\d+(:\d+)?:?|\(\d+(, ?\d+)?\) ?:) +[^\s+]'
  - command:
      - '^\s*(\$ |##\[group\]Run |Running command|\[Pipeline\] \{ |#\d+ \[.*\] RUN )'
  - trouble:
      - '(?i)(^|[^\w/.-])(fail(s|ed|ures?|ing)?|errors?|exception|cannot|can.t|could ?n.?.t|unable to|not found|no such|denied|refused|timed out|conflict\w*|mismatch\w*|invalid|unexpected|missing|abort(ed|ing)?|crash(ed)?|killed)(\s|[:,.!]|$)'
  - passed:
      - '^\s*(Compiling|Checking|Downloading|Downloaded|Collecting|Installing|Unpacking|Building|Linking|Using cached|Requirement already|Fra:\d+) '
      - '^\s*\[ *\d+(%|/\d+)\] |\d+%\||^[sxXFE]*\.[.sxXFE]* *(\[ *\d+%\])?$|make\[\d+\]: (Entering|Leaving)'

# Frames that are not the project's own.
library: 'site-packages|dist-packages|node_modules|node:|/usr/(local/)?(lib|include|share|go)|/lib/python|/rustc/|\.cargo/|/gems/|<frozen|/src/(runtime|testing)/|\bat (java|jdk|sun|org\.(junit|gradle|apache))\.'
