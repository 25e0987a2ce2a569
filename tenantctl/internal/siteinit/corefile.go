package siteinit

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

func (p *pass) ensureCorefile(context.Context) error {
	settings, isNew := p.session.Settings, !exists(p.inFolder(corefileFile))
	if isNew {
		if err := p.checkReachable(p.pool.Addresses); err != nil {
			return err
		}
	}
	properties := [][]string{{"openbao", p.openBaoURL()}}
	if strings.HasPrefix(strings.ToLower(p.openBaoURL()), "http:") && !isLoopback(p.openBaoHost()) {
		if isNew && !p.AllowPlainHTTP {
			return fault.Usage("the DNS server would fetch every tenant's key from %s without TLS: "+
				"give an https address with --url, or --allow-plain-http if the network is encrypted in another way", p.openBaoURL())
		}
		properties = append(properties, []string{"allow_plain_http"})
	}
	if settings.CACert != "" {
		if err := p.copyOpenBaoCA(settings.CACert); err != nil {
			return err
		}
		properties = append(properties, []string{"ca_cert", p.inFolder(openBaoCAFile)})
	}
	if settings.Namespace != "" {
		properties = append(properties, []string{"namespace", settings.Namespace})
	}
	properties = append(properties,
		[]string{"mount", settings.Mount},
		[]string{"approle", p.inFolder(roleIDFile), p.inFolder(secretIDFile), settings.AuthMount},
		append([]string{"pools"}, p.Pools...),
		[]string{"data_dir", p.DataDir},
	)
	text, err := corefile(listenAddresses(p.pool.UpdateServer, p.pool.Addresses), properties)
	if err != nil {
		return err
	}
	return p.writeOnce(corefileFile, text)
}

// copyOpenBaoCA lets the folder move to another machine. It takes only the certificates, since the file may also hold a key.
func (p *pass) copyOpenBaoCA(path string) error {
	text, err := textfile.ReadFile(path, maxFileBytes)
	if err != nil {
		return err
	}
	certificates, err := pemtext.Certificates(text)
	if err != nil {
		return fault.Usage("%s: %w", path, err)
	}
	return p.writeOnce(openBaoCAFile, keypair.Encode(certificates...))
}

// listenAddresses guesses which of a pool's addresses are the primary's own: the one for updates, and if that is the pool's
// first, the first of the other family on the same port. The rest are taken to be other servers.
func listenAddresses(updateServer string, addresses []string) []netip.AddrPort {
	first := endpoint(addresses[0])
	primary := cmp.Or(endpoint(updateServer), first)
	twin := slices.IndexFunc(addresses, func(address string) bool {
		other := endpoint(address)
		return other.Addr().Is4() != first.Addr().Is4() && other.Port() == first.Port()
	})
	if primary != first || twin < 0 {
		return []netip.AddrPort{primary}
	}
	return []netip.AddrPort{primary, endpoint(addresses[twin])}
}

// corefile returns one server block, in which the tenantzone plugin has the properties.
func corefile(listen []netip.AddrPort, properties [][]string) (string, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "# From tenantctl site init, which keeps your edits.\n.:%d {\n    bind", listen[0].Port())
	for _, address := range listen {
		fmt.Fprintf(&text, " %s", address.Addr())
	}
	text.WriteString("\n    errors\n    tenantzone {\n")
	for _, property := range properties {
		text.WriteString("       ")
		for _, word := range property {
			// A Corefile has no way to escape the braces with which it reads the environment.
			if strings.ContainsAny(word, `"\{}`) || strings.ContainsFunc(word, unicode.IsControl) {
				return "", fault.Usage("a Corefile cannot hold %q: use a name with no quote, backslash, brace or control character", word)
			}
			if strings.Contains(word, "#") || strings.ContainsFunc(word, unicode.IsSpace) {
				word = `"` + word + `"`
			}
			text.WriteString(" " + word)
		}
		text.WriteString("\n")
	}
	text.WriteString("    }\n}\n")
	return text.String(), nil
}
