package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/interrupt"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/file"
)

const maxSize = 32 << 20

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
	return interrupt.Do(ctx, func() ([]syncer.Host, error) {
		hosts, err := Parse(text, filepath.Ext(s.path))
		if err != nil {
			return nil, fault.Usage("inventory %s: %w", s.path, err)
		}
		return hosts, nil
	})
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

// Parse returns an inventory's hosts in order of name. The extension is that of the file's name, and may be empty.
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

// locate finds a host's address in its variables, or the reason why it has none.
func locate(name string, given variables) syncer.Host {
	const useAddress = "give the address itself"
	// The SSH connection prefers the older variable.
	variable, where := hostVariable, *cmp.Or(given.host, &value{})
	if given.oldHost != nil && *given.oldHost != (value{}) {
		variable, where = oldHostVariable, *given.oldHost
	}
	text := strings.TrimSpace(where.text)
	addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	h := syncer.Host{Name: name}
	switch {
	case where.notText != "":
		h.Unknown = fmt.Sprintf("its %s is %s: %s", variable, where.notText, useAddress)
	case text == "":
		h.Unknown = fmt.Sprintf("it has no %s: set that variable, in lower case, to the host's address", hostVariable)
	case strings.Contains(text, "{{") || strings.Contains(text, "{%"):
		h.Unknown = fmt.Sprintf("its %s is a template, which only a play resolves: %s", variable, useAddress)
	case err != nil && textfile.CheckCharacters(text, 1) != nil:
		h.Unknown = fmt.Sprintf("its %s, %+.80q, has a typographic or invisible character: type it again", variable, text)
	case err != nil:
		h.Unknown = fmt.Sprintf("its %s, %.80q, is no IP address: %s", variable, text, useAddress)
	case !addr.Unmap().IsGlobalUnicast() || addr.Zone() != "":
		h.Unknown = fmt.Sprintf("its %s, %.80q, is no address that others can reach: give one that is", variable, text)
	default:
		h.Addrs = []netip.Addr{addr.Unmap()}
	}
	return h
}
