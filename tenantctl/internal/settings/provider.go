package settings

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Provider is what keeps the zones. The zero value stands for RFC2136.
type Provider string

// The providers.
const (
	RFC2136    Provider = "rfc2136"
	Route53    Provider = "route53"
	Cloudflare Provider = "cloudflare"
	FreeIPA    Provider = "freeipa"
)

func parseProvider(text string) (Provider, error) {
	provider := Provider(strings.ToLower(text))
	if !slices.Contains([]Provider{RFC2136, Route53, Cloudflare, FreeIPA}, provider) {
		return "", fault.Usage("provider: %.40q is not known: use rfc2136, route53, cloudflare or freeipa", text)
	}
	return provider, nil
}

// dropOverriddenZones forgets the zones that stand beside a service which a higher layer has overridden. Otherwise a machine whose
// file names a service could not reach the site's own zones with --provider rfc2136. Another service may have a zone of the same name.
func (s *Settings) dropOverriddenZones(values map[string]value, file map[string]string) {
	named := map[layer]string{fromFile: file["provider"], fromEnvironment: strings.TrimSpace(os.Getenv("TENANTCTL_PROVIDER"))}
	isOverridden := func(setting string) bool {
		beside, _ := parseProvider(named[values[setting].from]) // One that is not known counts as none.
		return beside.IsService() && beside != s.Provider
	}
	if isOverridden("zone-id") {
		s.ZoneIDs = nil
	}
	if isOverridden("zone") && !s.Provider.IsService() {
		s.Zones = nil
	}
}

// IsService reports whether the zones are changed through a vendor's API, and not by DNS updates.
func (p Provider) IsService() bool { return p != "" && p != RFC2136 }

// ServicePlace tells one service from another in what is kept on disk. It is empty for RFC 2136.
func (s Settings) ServicePlace() string {
	if !s.Provider.IsService() {
		return ""
	}
	if s.Provider == FreeIPA {
		return strings.TrimSpace(string(FreeIPA) + " " + s.FreeIPA.Server)
	}
	return strings.Join(append([]string{string(s.Provider)}, slices.Sorted(slices.Values(s.ZoneIDs))...), " ")
}

// StateOf returns the folder for one kind of state that describes a back end's zones. Each service has its own.
func (s Settings) StateOf(kind string) string {
	if !s.Provider.IsService() {
		return filepath.Join(s.StateDir, kind)
	}
	folder := string(s.Provider)
	if len(s.ZoneIDs) > 0 {
		sum := sha256.Sum256([]byte(s.ServicePlace()))
		folder += fmt.Sprintf("-%x", sum[:6])
	}
	return filepath.Join(s.StateDir, kind, folder)
}

// CheckProvider refuses the settings that belong to another provider, since they leave in doubt where a change is to go.
func (s Settings) CheckProvider() error {
	const both = "--%[1]s is for DNS updates, and the provider is %[2]s: give --provider rfc2136, " +
		"or leave --%[1]s out, also from the environment and the settings file"
	switch {
	case s.Provider.IsService() && s.KeyFile != "":
		return fault.Usage(both, "key-file", s.Provider)
	case s.Provider.IsService() && s.Server != "":
		return fault.Usage(both, "server", s.Provider)
	case len(s.ZoneIDs) > 0 && s.Provider != Route53 && s.Provider != Cloudflare:
		return fault.Usage("--zone-id is for the providers route53 and cloudflare: name one with --provider, or leave it out")
	}
	return nil
}

// WithoutService is for work on the site's own servers, whatever keeps the machine's other zones. The zones that were named are
// the service's, so they go too.
func (s Settings) WithoutService() Settings {
	if s.Provider.IsService() {
		s.Provider, s.Zones, s.ZoneIDs = RFC2136, nil, nil
	}
	return s
}

// RequireRFC2136 refuses a service for something that only a DNS server has. what is the subject of the error's sentence.
func (s Settings) RequireRFC2136(what string) error {
	if s.Provider.IsService() {
		return fault.Usage("%s needs the provider rfc2136, and the settings name %s: give --provider rfc2136", what, s.Provider)
	}
	return nil
}
