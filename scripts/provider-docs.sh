#!/bin/sh
# Usage: provider-docs.sh BIN PAGES
# Writes the provider's reference pages into the folder PAGES, from the schema of the provider in the folder BIN and from
# terraform-provider/examples and templates. Both paths are absolute.
set -eu

bin=$1
pages=$2
provider=$(cd "$(dirname "$0")/../terraform-provider" && pwd)
command -v tofu >/dev/null || { echo 'tofu is not on PATH. Install OpenTofu 1.11 or later: https://opentofu.org' >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# With an override and no other way to install, tofu needs no init and asks no registry.
cat >tofurc <<END
provider_installation {
  dev_overrides {
    "tenantzone/tenantzone" = "$bin"
  }
}
END
cp "$provider/examples/provider/provider.tf" .
TF_CLI_CONFIG_FILE=tofurc TF_CLI_ARGS='' tofu providers schema -json >tofu.json

# Given a schema, tfplugindocs fetches no Terraform. It looks the provider up by its short name.
sed 's|"[^"]*/tenantzone/tenantzone":|"tenantzone":|' tofu.json >schema.json
cp -R "$provider/examples" "$provider/templates" .
GOWORK=off go tool -C "$provider/tools" tfplugindocs generate \
	--provider-dir "$work" --provider-name tenantzone --providers-schema "$work/schema.json" >log 2>&1 || { cat log >&2; exit 1; }

mkdir -p "$pages"
find "$pages" -name '*.md' -delete
cp -R docs/. "$pages"
