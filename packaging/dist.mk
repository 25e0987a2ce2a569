# The Makefile's targets for a release. GoReleaser does the work, as .goreleaser.yaml says.

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST      := dist
REGISTRY  :=
PUSHFLAGS :=

# With false, the programs hold this machine's paths, but need no package compiled that `make build` has. The tests use that.
TRIMPATH := true

# What an archive has beside the programs. In a checkout only tracked files ship: trying out deploy/ leaves state and secrets there.
extras      := LICENSE README.md CHANGELOG.md CONTRIBUTING.md coredns-plugin/README.md docs deploy
list_extras  = $(if $(wildcard .git),git ls-files -z --error-unmatch $(extras),find $(extras) -type f -print0)
epoch        = $(or $(SOURCE_DATE_EPOCH),$(if $(wildcard .git),$(shell git log -1 --format=%ct),946684800))

# macOS and Windows get only tenantctl and the provider.
clients = $(subst /,_,$(PLATFORMS))
servers = $(filter-out darwin_% windows_%,$(clients))
images  = $(patsubst linux/%,%,$(filter linux/%,$(PLATFORMS)))
comma  := ,
targets = s/&$(1) .*/\&$(1) [$(addsuffix $(comma),$($(1)))]/

# To dpkg and rpm, a pre-release such as v1.2.3-rc.1 is 1.2.3~rc.1.
package_version = $(shell echo '$(VERSION:v%=%)' | sed 's/-/~/')

# checksums.txt names what a run has made, so the next one removes only that from DIST.
results = sed -e 's/^[0-9a-f]*  //' -e 's|/index.json$$||'
ours    = ^(images/[a-z-]+|(tenantzone|tenantctl|terraform-provider-tenantzone)[_-][0-9A-Za-z._~-]+)$$

.PHONY: dist push need-packers

# All is made in .dist/, so a run that fails leaves the last good one as it is.
# With one task at a time, the programs are always in the same order in an archive.
dist: need-go need-semver need-packers ## Build archives, packages, images, SBOMs and checksums into dist/
	rm -rf .dist && mkdir -p .dist/files .dist/out
	$(list_extras) >.dist/list
	tar -cf .dist/files.tar --null -T .dist/list && tar -xf .dist/files.tar -C .dist/files
	chmod -R u+w,go-w,a+rX .dist/files
	sed -e '$(call targets,clients)' -e '$(call targets,servers)' -e 's/@VERSION@/$(package_version)/' \
		.goreleaser.yaml >.dist/goreleaser.yaml
	umask 022 && VERSION=$(VERSION) SERVERS='$(servers)' TRIMPATH=$(TRIMPATH) \
		SOURCE_DATE_EPOCH=$(epoch) MTIME=$$(jq -nr '$(epoch) | todate') \
		goreleaser release --snapshot --parallelism 1 --timeout 3h --config .dist/goreleaser.yaml
	go run -C integration ./cmd/images -work '$(CURDIR)/.dist' -version $(VERSION) -time $(epoch) $(images)
	mkdir -p '$(DIST)'
	cd '$(DIST)' && if [ -f checksums.txt ]; then rm -rf $$($(results) <checksums.txt | grep -E '$(ours)'); fi
	for name in $$($(results) <.dist/out/checksums.txt) checksums.txt; do \
		mkdir -p "$(DIST)/$$(dirname $$name)" && rm -rf "$(DIST)/$$name" && mv ".dist/out/$$name" "$(DIST)/$$name" || exit; done
	rm -rf .dist
	@cat '$(DIST)/checksums.txt'

push: ## Push the images of make dist to REGISTRY
	@test -n '$(REGISTRY)' || { echo 'Name the registry: make push REGISTRY=registry.example.net' >&2; exit 1; }
	@test -d '$(DIST)/images' || { echo '$(DIST) has no images: run make dist' >&2; exit 1; }
	cd '$(DIST)/images' && for image in *; do \
		skopeo copy --all $(PUSHFLAGS) "oci:$$image:$(VERSION)" "docker://$(REGISTRY)/tenantzone/$$image:$(VERSION)" || exit; done

need-packers:
	@for tool in goreleaser syft jq; do command -v $$tool >/dev/null || { \
		echo "$$tool is not on PATH. make dist needs GoReleaser 2.11 or later, Syft and jq, which conda-forge has" >&2; exit 1; }; done
