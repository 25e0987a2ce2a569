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
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/file"
)

const (
	maxSize   = 32 << 20
	encrypted = "encrypted"
	notText   = "a list or a mapping"
	resolveIt = "give the address itself"
)

var yamlStart = regexp.MustCompile(`^(---|%YAML|[^\s=\[]*[^\s:]:(\s|$))`)

// Source is one inventory file.
type Source struct {
	path     string
	absolute string
}

// NewSource does not read the file yet. The path "-" is standard input.
func NewSource(path string) (Source, error) {
	absolute, err := filepath.Abs(path)
	return Source{path, absolute}, err
}

// Info names the file.
func (s Source) Info() syncer.Info { return syncer.Info{Kind: "inventory", Place: s.absolute} }

// Read returns the hosts that the file lists now.
func (s Source) Read(ctx context.Context) ([]syncer.Host, error) {
	if info, err := os.Stat(s.path); err == nil && info.IsDir() {
		return nil, fault.Usage("%s is a folder: give one file, or the output of ansible-inventory --list", s.path)
	}
	text, err := file.Read(ctx, s.path, maxSize)
	if err != nil {
		return nil, err
	}
	hosts, err := Parse(text, filepath.Ext(s.path))
	if err != nil {
		return nil, fault.Usage("inventory %s: %w", s.path, err)
	}
	return hosts, nil
}

// VariableFolder returns a folder beside the file from which Ansible would take further variables, which are not read here.
func (s Source) VariableFolder() (string, bool) {
	if file.IsPipe(s.path) || filepath.Ext(s.path) == ".json" {
		return "", false
	}
	for _, name := range []string{"host_vars", "group_vars"} {
		folder := filepath.Join(filepath.Dir(s.path), name)
		if _, err := os.Stat(folder); err == nil {
			return folder, true
		}
	}
	return "", false
}

// Parse returns an inventory's hosts in order of name. Where the file's
// extension does not give its format, its first line does.
func Parse(text, extension string) ([]syncer.Host, error) {
	resolved, err := resolve(text, extension)
	if err != nil {
		return nil, err
	}
	var hosts []syncer.Host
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

func locate(name string, given variables) syncer.Host {
	// The SSH connection prefers the older variable.
	variable := oldHostVariable
	if given[variable] == (value{}) {
		variable = hostVariable
	}
	where := given[variable]
	text := strings.TrimSpace(where.text)
	addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	h := syncer.Host{Name: name}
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
