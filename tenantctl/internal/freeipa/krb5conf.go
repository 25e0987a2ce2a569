package freeipa

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// profile is the little that a login needs of krb5.conf. The library's parser does not follow includedir, where an enrolled host
// has its cache's name, and it refuses RHEL's "dns_canonicalize_hostname = fallback".
type profile struct {
	config    *config.Config
	cacheName string
}

// relations has the values of krb5.conf in order, by their path, such as "realms/EXAMPLE.NET/kdc". The first of several counts.
type relations map[string][]string

// readProfile reads a list of files, of which some may be missing.
func readProfile(paths string) (profile, error) {
	all := relations{}
	var missing []error
	list := filepath.SplitList(paths)
	for _, path := range list {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, err)
			continue
		}
		if err := all.readFile(path, 0); err != nil {
			return profile{}, err
		}
	}
	if len(missing) == len(list) {
		return profile{}, cmp.Or(missing...)
	}
	return all.profile(), nil
}

func (r relations) readFile(path string, depth int) error {
	const deepest = 5
	if depth > deepest {
		return fmt.Errorf("%s includes itself", path)
	}
	text, err := textfile.ReadFile(path, 1<<20)
	if err != nil {
		return err
	}
	err = r.parse(text, func(directive, target string) error {
		if directive == "include" {
			return r.readFile(target, depth+1)
		}
		return r.readDir(target, depth+1)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// includedName leaves out the backups that editors and package managers make, as MIT Kerberos does.
var includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

func (r relations) readDir(dir string, depth int) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.IsDir() || !includedName.MatchString(file.Name()) {
			continue
		}
		if err := r.readFile(filepath.Join(dir, file.Name()), depth); err != nil {
			return err
		}
	}
	return nil
}

var includeLine = regexp.MustCompile(`^(include|includedir)\s+([^=\s].*)$`)

func (r relations) parse(text string, include func(directive, target string) error) error {
	var path []string // the section, and the braces that are open in it
	for number, line := range textfile.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if err := textfile.CheckCharacters(line, number); err != nil {
			return err
		}
		directive := includeLine.FindStringSubmatch(line)
		key, value, isRelation := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.Trim(strings.TrimSpace(value), `"`)
		switch {
		case directive != nil:
			if err := include(directive[1], directive[2]); err != nil {
				return err
			}
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			path = []string{strings.ToLower(strings.TrimSpace(section))}
		case path == nil: // MIT Kerberos skips all before the first section.
		case line[0] == '}' && len(path) > 1:
			path = path[:len(path)-1]
		case !isRelation:
			return fmt.Errorf("line %d is neither a [section] nor name = value", number)
		case strings.HasPrefix(value, "{"):
			path = append(path, key)
		case value != "":
			name := strings.Join(path, "/") + "/" + strings.ToLower(key)
			r[name] = append(r[name], value)
		}
	}
	return nil
}

func (r relations) profile() profile {
	p := profile{config: config.New(), cacheName: cmp.Or(r["libdefaults/default_ccache_name"]...)}
	lookUp := cmp.Or(slices.Concat(r["libdefaults/dns_lookup_kdc"], r["libdefaults/dns_fallback"], []string{"true"})...)
	p.config.LibDefaults.DNSLookupKDC = slices.Contains([]string{"y", "yes", "true", "t", "1", "on"}, strings.ToLower(lookUp))
	p.config.LibDefaults.UDPPreferenceLimit = 1 // This means TCP. FreeIPA's tickets can outgrow the library's buffer for UDP.
	for name, values := range r {
		path := strings.Split(name, "/")
		switch {
		case len(path) == 2 && path[0] == "domain_realm":
			p.config.DomainRealm[path[1]] = values[0]
		case len(path) == 3 && path[0] == "realms" && path[2] == "kdc":
			realm := config.Realm{Realm: path[1]}
			for _, kdc := range values {
				realm.KDC = append(realm.KDC, kdcAddress(kdc))
			}
			p.config.Realms = append(p.config.Realms, realm)
		}
	}
	return p
}

func kdcAddress(kdc string) string {
	kdc, _, _ = strings.Cut(kdc, " ") // MIT Kerberos too ignores what follows, such as a comment.
	if _, _, err := net.SplitHostPort(kdc); err == nil {
		return kdc
	}
	return net.JoinHostPort(strings.Trim(kdc, "[]"), "88")
}
