package inventory

import (
	"errors"
	"regexp"
)

const (
	listIt    = "give the output of ansible-inventory -i FILE --list instead"
	rewriteIt = "write each host as NAME ansible_host=ADDRESS"
)

var errTOML = errors.New("this is a TOML inventory, and only YAML, INI and JSON are read: " + listIt)

// otherFormats are the files that get taken for an inventory, each with a line that gives it away.
var otherFormats = []struct {
	sign *regexp.Regexp
	err  error
}{
	{regexp.MustCompile(`\x00`), errors.New("this is no text, or is UTF-16 without a byte order mark: save it as UTF-8")},
	{regexp.MustCompile(`(?m)^\s*\[[^\]\s]+\.(hosts|vars)(\.[^\]]+)?\]`), errTOML},
	{regexp.MustCompile(`(?m)^\s*(children\s*=\s*\[|hosts\s*=\s*\{|hosts\.\S+\s*=)`), errTOML},
	{regexp.MustCompile(`(?m)^\[defaults\]`), errors.New("this is ansible.cfg: give the inventory that it names")},
	{regexp.MustCompile(`(?m)^(- |  )(tasks|roles|import_playbook):`), errors.New("this is a playbook: give its inventory")},
	{regexp.MustCompile(`(?m)^@all:$`), errors.New("this is the output of ansible-inventory --graph: give that of --list")},
	{regexp.MustCompile(`"terraform_version"\s*:`), errors.New("this is the state of OpenTofu or Terraform: give an inventory")},
	{regexp.MustCompile(`(?im)^\s*HostName\s+[^=\s]+$`), errors.New("this is SSH's configuration: " + rewriteIt)},
	{regexp.MustCompile(`(?m)^\d+ ([0-9a-f]{2}:){5}[0-9a-f]{2} `), errors.New("this is a lease file: use tenantctl sync dnsmasq")},
	{regexp.MustCompile(`(?m)^\$(ORIGIN|TTL)\s|\sIN\s+(SOA|A)\s`), errors.New("this is a zone file: use tenantctl dns import")},
	{regexp.MustCompile(`(?m)^(\d+\.){3}\d+([ \t]+[\w.-]+)+$`), errors.New("this looks like /etc/hosts: " + rewriteIt)},
}

// otherFormat says what a file is that did not read as an inventory, or returns nil.
func otherFormat(text string) error {
	const enough = 64 << 10
	text = text[:min(len(text), enough)]
	for _, format := range otherFormats {
		if format.sign.MatchString(text) {
			return format.err
		}
	}
	return nil
}
