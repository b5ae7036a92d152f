version: "2"
run:
  build-tags: [long]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [cancelled]
    depguard:
      rules:
        pure-planner:
          files: ["**/hooks/plan/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, errors, fmt, maps, net/netip, reflect, slices, strconv, strings, time, etcd-usher/internal/ticket]
        product:
          files: ["!**/testenv/**", "!**/cmd/local/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: etcd-usher/testenv
              desc: the product holds nothing of the simulator
            - pkg: go.etcd.io/etcd/server
              desc: the product does not link the etcd server
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
