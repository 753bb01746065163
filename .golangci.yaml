version: "2"

run:
  build-tags: [soak]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, float-compare]
    depguard:
      rules:
        frameworks:
          files:
            - $all
            - "!$test"
            - "!**/reconciler/ctrlruntime/**"
            - "!**/reconciler/clientgo/**"
            - "!**/reconciler/reconcilertest/**"
            - "!**/examples/**"
            - "!**/docs/**"
            - "!**/test/**"
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: only the adapters may use a framework}
            - {pkg: k8s.io/client-go, desc: only the adapters may use a framework}
        cli-utils:
          files: [$all, "!$test", "!**/kstatus/**", "!**/test/**"]
          deny:
            - {pkg: sigs.k8s.io/cli-utils, desc: only package kstatus brings it into a user's build}
        test-libraries:
          files: [$all, "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/stretchr/testify, desc: for tests and test kits only}
            - {pkg: github.com/google/go-cmp, desc: for tests and test kits only}
            - {pkg: pgregory.net/rapid, desc: for tests only}
        no-unsafe:
          files: [$all, "!$test"]
          deny:
            - {pkg: unsafe, desc: speed must come without it}
        internal:
          files: ["**/internal/*/*.go", "!**/internal/testapi/*.go", "!**/internal/{status,verdict,commit}/*.go", "!**/test/**", "!**/reconciler/**", "!$test"]
          list-mode: lax
          allow: [github.com/headway/headway/internal]
          deny: &project
            - {pkg: github.com/headway/headway, desc: imports run one way; see docs/architecture.md}
        pass:
          files: ["**/internal/{status,verdict,commit}/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/headway/headway/internal
            - github.com/headway/headway/retry
            - github.com/headway/headway/conditions
            - github.com/headway/headway/progress
          deny: *project
        retry:
          files: ["**/retry/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/headway/headway/internal]
          deny: *project
        conditions-and-progress:
          files: ["**/conditions/*.go", "**/progress/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/headway/headway/internal, github.com/headway/headway/retry]
          deny: *project
        storage:
          files: ["**/storage/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/headway/headway/internal
            - github.com/headway/headway/retry
            - github.com/headway/headway/progress
          deny: *project
        kstatus:
          files: ["**/kstatus/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/headway/headway/internal
            - github.com/headway/headway/retry
            - github.com/headway/headway/conditions
          deny: *project

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/headway/headway]
