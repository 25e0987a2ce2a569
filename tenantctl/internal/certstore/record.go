// Package certstore keeps a record of each directory that holds a certificate, and runs the commands in those records.
// It owns certs/ in the state directory, where it also keeps the keys of ACME accounts and their CAs' Retry-After times.
package certstore

import (
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// The formats of a record. A client's has its own, since a tenantctl that knows only servers would renew it as a server's.
// So has one whose challenges go to a service, since a tenantctl that knows only DNS updates would send them elsewhere.
const (
	serverFormat  = 1
	clientFormat  = 2
	serviceFormat = 3
)

// Record is all that a renewal needs to know of one directory.
type Record struct {
	Format    int       `json:"format"`
	Directory string    `json:"directory"`
	Authority Authority `json:"authority"`
	Request   Request   `json:"request"`

	// Current is saved before it is installed, so the directory may still hold an earlier one.
	Current Certificate   `json:"current"`
	Earlier []Certificate `json:"earlier,omitempty"` // Those that may still be valid.

	// Revoked is empty until Current is known to be revoked. Then only a new request replaces it.
	Revoked string `json:"revoked,omitempty"` // The reason.
	Retired bool   `json:"retired,omitempty"` // It was revoked from this machine, so nobody needs telling.

	// ReloadOwed is a random ID of the installation after which Request.Exec has not yet succeeded. The ID keeps a command
	// that began before a later installation from counting for that one.
	ReloadOwed string `json:"reload_owed,omitempty"`
}

// Certificates returns those that may still be valid, the current one first.
func (r *Record) Certificates() []Certificate { return append([]Certificate{r.Current}, r.Earlier...) }

// Find returns the one of Certificates that has a serial number.
func (r *Record) Find(serial string) (Certificate, bool) {
	for _, cert := range r.Certificates() {
		if cert.Serial == serial {
			return cert, true
		}
	}
	return Certificate{}, false
}

// NeedsReload reports whether Request.Exec has yet to succeed for a certificate that is in use.
func (r *Record) NeedsReload() bool { return r.ReloadOwed != "" && r.Revoked == "" }

// The kinds of CA.
const (
	KindEngine = "tenant-pki"
	KindACME   = "acme"
	KindPKI    = "pki" // A built-in PKI mount.
)

// Kinds lists the kinds of CA.
var Kinds = []string{KindEngine, KindACME, KindPKI}

// Authority says where a certificate comes from.
type Authority struct {
	Kind      string `json:"kind"`
	Address   string `json:"address"` // OpenBao's, or an ACME directory's.
	Namespace string `json:"namespace,omitempty"`
	Mount     string `json:"mount,omitempty"`
	Tenant    string `json:"tenant,omitempty"` // Empty if the request was made with a key file or a service.
	Role      string `json:"role,omitempty"`   // In a built-in PKI mount.
}

// Outside reports whether this is a CA other than the engine.
func (a Authority) Outside() bool { return a.Kind == KindACME || a.Kind == KindPKI }

// SameCA is equality, except that an outside CA is the same whichever tenant asks.
func (a Authority) SameCA(b Authority) bool {
	if a.Outside() {
		b.Tenant = a.Tenant
	}
	return a == b
}

func (a Authority) String() string {
	if a.Kind == KindACME {
		return a.Address
	}
	return "the mount " + a.Mount + " at " + a.Address
}

// ACME is how an ACME CA is trusted, and how its challenges are answered. It holds no secret.
type ACME struct {
	Trust string `json:"directory_ca,omitempty"` // A path.

	// Service is zero if the challenges are DNS updates.
	Service Service `json:"service,omitzero"`

	// The TSIG key of those is in KeyFile, or else comes from Engine.
	KeyFile string    `json:"key_file,omitempty"`
	Engine  Authority `json:"engine,omitzero"`
	Key     string    `json:"key,omitempty"`
	Role    string    `json:"role,omitempty"`

	Server      string   `json:"server,omitempty"`
	Zones       []string `json:"zones,omitempty"`
	Addresses   []string `json:"addresses,omitempty"`
	WaitSeconds int64    `json:"wait_seconds,omitempty"`
}

// Service says where a service keeps the zones. The credentials are always those of the run that renews.
type Service struct {
	Provider string   `json:"provider"`
	ZoneIDs  []string `json:"zone_ids,omitempty"`
	// IPAServer and IPACACert, which is a path, are FreeIPA's. Without them, the machine's own enrolment counts.
	IPAServer string `json:"ipa_server,omitempty"`
	IPACACert string `json:"ipa_ca_cert,omitempty"`
	// Resolver finds the zones' name servers.
	Resolver string `json:"resolver,omitempty"`
}

// Request is what the user asked for.
type Request struct {
	Zone       string         `json:"zone"`
	Names      []string       `json:"names"` // Full, in lower case, and with no final dot. A client has one, which is its URI.
	Client     bool           `json:"client,omitempty"`
	Addresses  []string       `json:"ip_sans,omitempty"`
	TTLSeconds int64          `json:"ttl_seconds,omitempty"`
	KeyType    keypair.Type   `json:"key_type,omitempty"`
	Access     certdir.Access `json:"access,omitzero"`
	Exec       string         `json:"exec,omitempty"`
	ACME       ACME           `json:"acme,omitzero"`
}

// Usage says which end of a connection the certificate is for.
func (r Request) Usage() api.Usage {
	if r.Client {
		return api.UsageClient
	}
	return api.UsageServer
}

func (r Request) format() int {
	switch {
	case r.ACME.Service.Provider != "":
		return serviceFormat
	case r.Client:
		return clientFormat
	}
	return serverFormat
}

// Certificate is one that was issued for a directory.
type Certificate struct {
	Serial     string    `json:"serial_number"`
	Issuer     string    `json:"issuer_id"`
	Expiration time.Time `json:"expiration"`
	RenewAt    time.Time `json:"renew_at"`

	// Leaf and Chain are in PEM, and only for an outside CA. An earlier certificate has no Chain.
	Leaf  string `json:"certificate,omitempty"`
	Chain string `json:"chain,omitempty"`

	// OrderedFrom names the ACME account that can revoke it, since a later request may give the record another tenant.
	// If it is zero, the record's authority does.
	OrderedFrom Authority `json:"ordered_from,omitzero"`
}

// Due reports whether the time for a renewal has come.
func (c Certificate) Due() bool { return !time.Now().Before(c.RenewAt) }

// Expired reports whether the certificate has ended.
func (c Certificate) Expired() bool { return time.Now().After(c.Expiration) }
