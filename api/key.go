package api

import (
	"context"
	"net/http"
	"net/url"
)

// TSIG is what a client needs to sign DNS messages.
type TSIG struct {
	// KeyName is absolute.
	KeyName   string `json:"key_name"`
	Algorithm string `json:"algorithm"`
	// Secret is in base64.
	Secret string `json:"secret"`
	// KeyFile is those three in BIND's format.
	KeyFile string `json:"key_file"`
	// PreviousExpiresAt is when the secret from before a rotation stops, or zero.
	PreviousExpiresAt Time `json:"previous_expires_at"`
}

// Key is a tenant's TSIG key, what it may do, and where it works.
type Key struct {
	TSIG
	// APIKey is KeyName, a colon and Secret: the X-API-Key of the DNS server's HTTP API.
	APIKey string `json:"api_key"`
	// Names is the patterns of the names that it may change, and Types the record types. Empty means all.
	Names    []string `json:"names"`
	Types    []string `json:"types"`
	Transfer bool     `json:"transfer"`
	// ExpireRecordsAfter is how long a record that it adds lasts unless it is added again. 0 means for good.
	ExpireRecordsAfter Seconds `json:"expire_records_after"`
	// ExpiresAt is zero unless the key is from Creds.
	ExpiresAt Time `json:"expires_at"`

	// Pool is the one pool that accepts it, and Zones the tenant's zones there.
	Pool  string   `json:"pool"`
	Zones []string `json:"zones"`
	// Server is where to send updates, as host:port. Addresses is where resolvers ask, as ip:port.
	Server    string   `json:"server"`
	Addresses []string `json:"addresses"`

	// Voucher is a secret of the caller's own, which puts its entity into the history. It is empty unless it was asked for.
	Voucher string `json:"voucher,omitempty"`
}

// KeyRequest makes or changes a [Key]. No field is required.
type KeyRequest struct {
	Algorithm          *string  `json:"algorithm,omitzero"`
	Names              []string `json:"names,omitzero"`
	Types              []string `json:"types,omitzero"`
	Transfer           *bool    `json:"transfer,omitzero"`
	ExpireRecordsAfter *Seconds `json:"expire_records_after,omitzero"`
	Pool               *string  `json:"pool,omitzero"`
	// KeyName and Secret import a key from another server. Only the operator may.
	KeyName *string `json:"key_name,omitzero"`
	Secret  *string `json:"secret,omitzero"`
}

// Keys returns the tenant's lasting keys. A new tenant has one, named default.
func (t TenantClient) Keys() RotatableCollection[Key, KeyRequest] {
	return RotatableCollection[Key, KeyRequest]{Collection[Key, KeyRequest]{t.root.below("keys")}}
}

// KeyWithVoucher reads a lasting key, with the caller's voucher for it.
func (t TenantClient) KeyWithVoucher(ctx context.Context, name string) (Key, error) {
	return get[Key](ctx, t.root.below("keys").named(name), url.Values{"with_voucher": {"true"}})
}

// CredsRequest asks for a key under a lease. No field is required.
type CredsRequest struct {
	// TTL is an hour by default.
	TTL   Seconds  `json:"ttl,omitzero"`
	Names []string `json:"names,omitzero"`
	Types []string `json:"types,omitzero"`
	Pool  string   `json:"pool,omitzero"`
	// Role chooses one for a workload that has several.
	Role string `json:"role,omitzero"`
	// WithVoucher asks for [Key.Voucher].
	WithVoucher bool `json:"with_voucher,omitzero"`
}

// Creds is a key that ends with its lease, or with the token that got it.
type Creds struct {
	Key
	LeaseID string `json:"lease_id"`
}

// Creds makes a new key under a lease.
func (t TenantClient) Creds(ctx context.Context, request CredsRequest) (Creds, error) {
	result, err := call[Key](ctx, t.root.below("creds"), http.MethodPost, nil, request)
	return Creds{result.Data, result.LeaseID}, err
}

type leaseRequest struct {
	LeaseID   string  `json:"lease_id"`
	Increment Seconds `json:"increment,omitzero"`
}

// RenewLease asks that a key from Creds last for ttl from now, and returns how long it will.
func (c *Client) RenewLease(ctx context.Context, leaseID string, ttl Seconds) (Seconds, error) {
	result, err := call[struct{}](ctx, endpoint{client: c, path: "sys/leases/renew"}, http.MethodPost, nil, leaseRequest{leaseID, ttl})
	return result.LeaseSeconds, err
}

// RevokeLease ends a key from Creds. The DNS servers learn of it at their next poll.
func (c *Client) RevokeLease(ctx context.Context, leaseID string) error {
	_, err := Write[struct{}](ctx, c, "sys/leases/revoke", leaseRequest{LeaseID: leaseID})
	return err
}
