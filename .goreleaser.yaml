# Run it with `make dist`, which gathers the tracked files in .dist/files and sets the variables. It also fills in what
# GoReleaser takes no template for: the two lists of targets, and @VERSION@. docs/guides/install.md describes the results.
version: 2
project_name: tenantzone
dist: .dist/out

# A snapshot needs no tag and no remote, and publishes nothing.
snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

before:
  hooks:
    - packaging/prepare .dist/package

builds:
  - &client
    id: tenantctl
    main: ./tenantctl/cmd/tenantctl
    binary: bin/tenantctl
    targets: &clients [linux_amd64]
    mod_timestamp: '{{ .Env.SOURCE_DATE_EPOCH }}'
    env: [CGO_ENABLED=0]
    flags: ['-trimpath={{ .Env.TRIMPATH }}', -buildvcs=false]
    ldflags: ['-s -w -X main.version={{ .Env.VERSION }}']
  - <<: *client
    id: provider
    main: ./terraform-provider/cmd/terraform-provider-tenantzone
    binary: 'terraform-provider-tenantzone_{{ .Env.VERSION }}'
  - &server
    <<: *client
    id: dns
    main: ./coredns-plugin/cmd/coredns
    binary: bin/coredns
    targets: &servers [linux_amd64]
    skip: '{{ eq .Env.SERVERS "" }}'
  - <<: *server
    id: engine
    main: ./bao-plugin/cmd/openbao-plugin-secrets-tenant-pki
    binary: bin/openbao-plugin-secrets-tenant-pki

archives:
  - id: programs
    ids: [tenantctl, dns, engine]
    name_template: 'tenantzone_{{ .Version }}_{{ .Os }}_{{ .Arch }}'
    wrap_in_directory: true
    allow_different_binary_count: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    builds_info: &program {owner: root, group: root, mode: 0755}
    files:
      - src: .dist/files/**
        dst: .
        info: &file {owner: root, group: root, mtime: '{{ .Env.MTIME }}'}
  - id: provider
    ids: [provider]
    name_template: 'terraform-provider-tenantzone_{{ .Version }}_{{ .Os }}_{{ .Arch }}'
    formats: [zip]
    builds_info: *program
    files:
      - {src: .dist/files/LICENSE, dst: ., strip_parent: true, info: *file}

# The programs go in /usr/lib/tenantzone/bin. There coredns is out of the way of a distribution's own, and tenantctl finds
# the engine beside itself. No package has a file in /etc or /var, so none can replace or remove settings or data.
nfpms:
  - &package
    id: tenantctl
    ids: [tenantctl]
    package_name: tenantctl
    description: |-
      Command line client for Tenantzone
      It publishes a tenant's names, and installs and renews its certificates.
      The operator sets up and checks a site with it.
    formats: [deb, rpm]
    file_name_template: '{{ .ConventionalFileName }}'
    maintainer: The Tenantzone authors
    homepage: https://github.com/tenantzone/tenantzone
    license: MPL-2.0
    section: net
    priority: optional
    bindir: /usr/lib/tenantzone
    mtime: '{{ .Env.MTIME }}'
    rpm: {buildhost: localhost}
    recommends: [ca-certificates]
    contents:
      - &own {dst: /usr/lib/tenantzone, type: dir}
      - &ownbin {dst: /usr/lib/tenantzone/bin, type: dir}
      - {src: ../lib/tenantzone/bin/tenantctl, dst: /usr/bin/tenantctl, type: symlink}
      - {src: .dist/package/tenantctl-*, dst: /usr/lib/systemd/system/}
      - {src: .dist/package/completion.bash, dst: /usr/share/bash-completion/completions/tenantctl}
      - {src: .dist/package/completion.fish, dst: /usr/share/fish/vendor_completions.d/tenantctl.fish}
      - {src: .dist/package/completion.zsh, dst: /usr/share/zsh/vendor-completions/_tenantctl, packager: deb}
      - {src: .dist/package/completion.zsh, dst: /usr/share/zsh/site-functions/_tenantctl, packager: rpm}
      - {src: .dist/files, dst: /usr/share/doc/tenantctl, type: tree}
      - {src: .dist/files/LICENSE, dst: /usr/share/doc/tenantctl/copyright}
    scripts:
      postinstall: packaging/reload-units
      preremove: packaging/tenantctl.preremove
      postremove: packaging/reload-units
  - <<: *package
    id: dns
    ids: [dns]
    package_name: tenantzone-dns
    description: |-
      DNS server of Tenantzone
      CoreDNS with the tenantzone plugin, which serves the tenants' zones and
      takes their updates.
    overrides:
      deb: {dependencies: [systemd | systemd-sysusers]}
      rpm: {dependencies: [/usr/bin/systemd-sysusers]}
    contents:
      - *own
      - *ownbin
      - {src: ../lib/tenantzone/bin/coredns, dst: /usr/bin/tenantzone-dns, type: symlink}
      - {src: .dist/package/tenantzone-*, dst: /usr/lib/systemd/system/}
      - {src: .dist/files/deploy/systemd/tenantzone.conf, dst: /usr/lib/sysusers.d/tenantzone.conf}
      - {src: .dist/files/deploy/systemd/Corefile, dst: /usr/share/doc/tenantzone-dns/examples/Corefile}
      - {src: .dist/files/LICENSE, dst: /usr/share/doc/tenantzone-dns/copyright}
    scripts:
      postinstall: packaging/tenantzone-dns.postinstall
      preremove: packaging/tenantzone-dns.preremove
      postremove: packaging/reload-units
  # OpenBao runs a copy that tenantctl makes, never this file, which the next version of the package replaces.
  - <<: *package
    id: engine
    ids: [engine]
    package_name: tenantzone-engine
    description: |-
      Secrets engine of Tenantzone, for OpenBao
      "tenantctl site init" and "tenantctl site upgrade" copy it to OpenBao's
      plugin directory. Until then OpenBao runs the version that it has.
    recommends: []
    # tenantctl holds the policies that this version of the engine needs.
    overrides:
      deb: {dependencies: ['tenantctl (>= @VERSION@)']}
      rpm: {dependencies: ['tenantctl >= @VERSION@']}
    contents:
      - *own
      - *ownbin
      - {src: .dist/files/LICENSE, dst: /usr/share/doc/tenantzone-engine/copyright}
    scripts: {}

sboms:
  - artifacts: archive
    cmd: ../../packaging/sbom
    documents: ['{{ .ArtifactName }}.cdx.json']
    args: [$artifact, '{{ .Version }}', $document]

checksum:
  name_template: checksums.txt

changelog:
  disable: true
