version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gosec
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    forbidigo:
      forbid:
        - pattern: ^(panic|print|println|fmt\.Print(f|ln)?|os\.Exit|log\.(Fatal|Panic|Print)(f|ln)?)$
          msg: library code never panics, exits or prints
    gosec:
      excludes:
        - G104 # errcheck covers it
        - G115 # integer conversions: numbers are bounded where they enter
        - G304 # a library opens the files that its caller names
        - G404 # math/rand makes seeded markets and jitter, never keys
        - G703 # as G304
    misspell:
      ignore-rules:
        - cancelled
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB,*rapid.T"
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go$
        linters: [forbidigo, gosec]
      - path: (^|/)examples/
        linters: [forbidigo]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/bridle-go/bridle

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
