// Package certstore keeps a record of each directory that holds a certificate, and runs the commands in those records.
package certstore

import (
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

const format = 1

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

	// ReloadOwed names the installation after which Request.Exec has not yet succeeded.
	ReloadOwed string `json:"reload_owed,omitempty"`
}

// Authority says where a certificate comes from.
type Authority struct {
	Kind      string `json:"kind"`
	Address   string `json:"address"`
	Namespace string `json:"namespace,omitempty"`
	Mount     string `json:"mount,omitempty"`
	Tenant    string `json:"tenant,omitempty"`
}

// Request is what the user asked for.
type Request struct {
	Zone       string         `json:"zone"`
	Names      []string       `json:"names"` // Full, in lower case, and with no final dot.
	Addresses  []string       `json:"ip_sans,omitempty"`
	TTLSeconds int64          `json:"ttl_seconds,omitempty"`
	KeyType    keypair.Type   `json:"key_type,omitempty"`
	Access     certdir.Access `json:"access,omitzero"`
	Exec       string         `json:"exec,omitempty"`
}

// Certificate is one that was issued for a directory.
type Certificate struct {
	Serial     string    `json:"serial_number"`
	Issuer     string    `json:"issuer_id"`
	Expiration time.Time `json:"expiration"`
	RenewAt    time.Time `json:"renew_at"`
}
