package inventory

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/file"
)

const (
	useList     = "give the output of ansible-inventory --list"
	useHostLine = "write each host as NAME ansible_host=ADDRESS"
	isTOML      = "this is a TOML inventory, and only YAML, INI and JSON are read: " +
		"give the output of ansible-inventory -i FILE --list instead"
)

var lookalikes = []file.Lookalike{
	{Pattern: `\x00`, Advice: "this is no text, or is UTF-16 without a byte order mark: save it as UTF-8"},
	{Pattern: `^\s*(\[[^\]\s]+\.(hosts|vars)(\.[^\]]+)?\]|children\s*=\s*\[|hosts\s*=\s*\{|hosts\.\S+\s*=)`, Advice: isTOML},
	{Pattern: `^\[defaults\]`, Advice: "this is ansible.cfg: give the inventory that it names"},
	{Pattern: `^(- |  )(tasks|roles|import_playbook):`, Advice: "this is a playbook: give its inventory"},
	{Pattern: `^@all:$`, Advice: "this is the output of ansible-inventory --graph: give that of --list"},
	{Pattern: `"terraform_version"\s*:`, Advice: "this is the state of OpenTofu or Terraform: give an inventory"},
	{Pattern: `(?i)^\s*HostName\s+[^=\s]+$`, Advice: "this is SSH's configuration: " + useHostLine},
	{Pattern: `^\d+ ([0-9a-f]{2}:){5}[0-9a-f]{2} `, Advice: "this is a lease file: use tenantctl sync dnsmasq"},
	{Pattern: `^\$(ORIGIN|TTL)\s|\sIN\s+(SOA|A)\s`, Advice: "this is a zone file: use tenantctl dns import"},
	{Pattern: `^(\d+\.){3}\d+([ \t]+[\w.-]+)+$`, Advice: "this looks like /etc/hosts: " + useHostLine},
}

var yamlStart = regexp.MustCompile(`^(---|%YAML|[^\s=\[]*[^\s:]:(\s|$))`)

// resolve returns the variables of each host. Where the file's extension does not give its format, its first line does.
func resolve(text, extension string) (map[string]variables, error) {
	first := firstLine(text)
	extension = strings.ToLower(extension)
	read := readINI
	switch {
	case strings.HasPrefix(first, "$ANSIBLE_VAULT"):
		return nil, errors.New("the file is encrypted: " + useList + " instead")
	case strings.HasPrefix(text, "#!/"):
		return nil, errors.New("the file is a program: " + useList + " instead")
	case extension == ".toml":
		return nil, errors.New(isTOML)
	case extension == ".json" || strings.HasPrefix(first, `{"`) || first == "{":
		read = readJSON
	case extension == ".yml" || extension == ".yaml" || yamlStart.MatchString(first):
		read = readYAML
	}
	inv := newInventory()
	err := read(inv, text)
	// Some other formats pass for an INI inventory without hosts.
	if err != nil || len(inv.hosts) == 0 {
		if advice := file.Advise(text, lookalikes); advice != "" {
			return nil, errors.New(advice)
		}
	}
	if err != nil {
		return nil, err
	}
	return inv.resolve()
}

func firstLine(text string) string {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if !isBlankOrComment(line) {
			return line
		}
	}
	return ""
}

func isBlankOrComment(line string) bool { return line == "" || line[0] == '#' || line[0] == ';' }
