package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

const (
	maxSize   = 32 << 20
	encrypted = "encrypted"
	notText   = "a list or a mapping"
	resolveIt = "give the address itself"
)

var yamlStart = regexp.MustCompile(`^(---|%YAML|[^\s=\[]*[^\s:]:(\s|$))`)

// File is the path of an inventory, or "-" for standard input.
type File string

// Read returns the hosts that the file lists now.
func (f File) Read(ctx context.Context) ([]reconcile.Host, error) {
	path := string(f)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fault.Usage("%s is a folder: give one file, or the output of ansible-inventory --list", path)
	}
	text, err := reconcile.ReadFile(ctx, path, maxSize)
	if err != nil {
		return nil, err
	}
	hosts, err := Parse(text, filepath.Ext(path))
	if err != nil {
		return nil, fault.Usage("inventory %s: %w", path, err)
	}
	return hosts, nil
}

// VariableFolder returns a folder beside the file from which Ansible would take
// further variables. They are not read here.
func (f File) VariableFolder() (string, bool) {
	for _, name := range []string{"host_vars", "group_vars"} {
		folder := filepath.Join(filepath.Dir(string(f)), name)
		if _, err := os.Stat(folder); err == nil && f != "-" && filepath.Ext(string(f)) != ".json" {
			return folder, true
		}
	}
	return "", false
}

// Parse returns an inventory's hosts in order of name. Where the file's
// extension does not give its format, its first line does.
func Parse(text, extension string) ([]reconcile.Host, error) {
	resolved, err := resolve(text, extension)
	if err != nil {
		return nil, err
	}
	var hosts []reconcile.Host
	for _, name := range slices.Sorted(maps.Keys(resolved)) {
		// These stand for the control node, or have no name to publish.
		if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
			continue
		}
		hosts = append(hosts, locate(name, resolved[name]))
	}
	return hosts, nil
}

func resolve(text, extension string) (map[string]variables, error) {
	first := firstLine(text)
	parse := parseINI
	switch extension = strings.ToLower(extension); {
	case strings.HasPrefix(first, "$ANSIBLE_VAULT"):
		return nil, errors.New("the file is encrypted: give the output of ansible-inventory --list instead")
	case strings.HasPrefix(text, "#!/"):
		return nil, errors.New("the file is a program: give the output of ansible-inventory --list instead")
	case extension == ".toml":
		return nil, errTOML
	case extension == ".json" || strings.HasPrefix(first, `{"`) || first == "{":
		parse = parseJSON
	case extension == ".yml" || extension == ".yaml" || yamlStart.MatchString(first):
		parse = parseYAML
	}
	inv, err := parse(text)
	// Some other formats pass for an INI inventory without hosts.
	if err != nil || len(inv.hosts) == 0 {
		err = cmp.Or(otherFormat(text), err)
	}
	if err != nil {
		return nil, err
	}
	return inv.resolve()
}

func firstLine(text string) string {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line[0] != ';' {
			return line
		}
	}
	return ""
}

func locate(name string, given variables) reconcile.Host {
	// The SSH connection prefers the older variable.
	variable := oldHostVariable
	if given[variable] == (value{}) {
		variable = hostVariable
	}
	where := given[variable]
	text := strings.TrimSpace(where.text)
	addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	h := reconcile.Host{Name: name}
	switch {
	case where.opaque != "":
		h.Unknown = fmt.Sprintf("its %s is %s: %s", variable, where.opaque, resolveIt)
	case text == "":
		h.Unknown = fmt.Sprintf("it has no %s: set that variable, in lower case, to the host's address", hostVariable)
	case strings.Contains(text, "{{") || strings.Contains(text, "{%"):
		h.Unknown = fmt.Sprintf("its %s is a template, which only a play resolves: %s", variable, resolveIt)
	case err != nil && textfile.CheckCharacters(text, 1) != nil:
		h.Unknown = fmt.Sprintf("its %s, %+.80q, has a typographic or invisible character: type it again", variable, text)
	case err != nil:
		h.Unknown = fmt.Sprintf("its %s, %.80q, is no IP address: %s", variable, text, resolveIt)
	case !addr.Unmap().IsGlobalUnicast() || addr.Zone() != "":
		h.Unknown = fmt.Sprintf("its %s, %.80q, is no address that others can reach: give one that is", variable, text)
	default:
		h.Addrs = []netip.Addr{addr.Unmap()}
	}
	return h
}
