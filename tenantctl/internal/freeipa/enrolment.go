package freeipa

import (
	"cmp"
	"crypto/x509"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/credential"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

// enrolmentDir is where ipa-client-install leaves the server's name and its CA.
const enrolmentDir = "/etc/ipa"

// enrolled reports whether the host has a file. On Windows any user can make \etc, and so send a login to a server of their own.
func enrolled(path string) bool {
	_, err := os.Stat(path)
	return !platform.Windows && !errors.Is(err, fs.ErrNotExist)
}

func findServer(given, dir string) (*url.URL, error) {
	if given != "" {
		return parseServer(given, "--ipa-server")
	}
	path := filepath.Join(dir, "default.conf")
	if !enrolled(path) {
		return nil, fault.Usage("FreeIPA's server is not set, and this host is not enrolled: give --ipa-server, or set IPA_HOST")
	}
	text, err := textfile.ReadFile(path, 64<<10)
	if err != nil {
		return nil, err
	}
	server := enrolledServer(text)
	if server == "" {
		return nil, fault.Usage("%s has no xmlrpc_uri or server under [global]: give --ipa-server", path)
	}
	return parseServer(server, path)
}

// enrolledServer reads default.conf. Its "host" is the machine's own name.
func enrolledServer(text string) string {
	global := map[string]string{}
	var inGlobal bool
	for _, line := range textfile.Lines(text) {
		line = strings.ToLower(strings.TrimSpace(line))
		if strings.HasPrefix(line, "[") {
			inGlobal = strings.HasPrefix(line, "[global]")
		}
		if cut := strings.IndexAny(line, "=:"); cut > 0 && inGlobal {
			global[strings.TrimSpace(line[:cut])] = strings.Trim(line[cut+1:], " \t\"'")
		}
	}
	return cmp.Or(global["jsonrpc_uri"], global["xmlrpc_uri"], global["server"])
}

// parseServer returns the origin alone. Its error does not quote text, which may hold a password.
func parseServer(text, source string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil || !isHost(parsed.Hostname()) || !isOwnPath(parsed.Path) {
		return nil, fault.Usage("%s: write FreeIPA's server as ipa.example.net or https://ipa.example.net, with no user in it", source)
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	if port := parsed.Port(); port != "" {
		host += ":" + port
	}
	return &url.URL{Scheme: "https", Host: host}, nil
}

func isHost(host string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	return strings.Trim(host, allowed) == "" && !slices.Contains(labels, "")
}

// isOwnPath allows what is copied from a browser or from default.conf.
func isOwnPath(path string) bool {
	return path == "" || path == "/" || strings.HasPrefix(path+"/", "/ipa/") && !strings.Contains(path, " ")
}

// findRoots returns nil for the system's.
func findRoots(given, dir string) (*x509.CertPool, error) {
	path := cmp.Or(given, filepath.Join(dir, "ca.crt"))
	if given == "" && !enrolled(path) {
		return nil, nil
	}
	roots, err := credential.Roots(path)
	if err != nil {
		return nil, fault.Usage("FreeIPA's CA: %w", err)
	}
	return roots, nil
}
